"""The steps that ask a model, and the organization's limits on them."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.model import Model, Name, Text, Texts, Use

SAVED_KINDS = ("text", "choice", "number", "boolean", "date", "url")
"""The kinds of field that an answer can be written to."""

ModelName = Annotated[str, Field(pattern=r"^[!-z]+$", max_length=200)]
AnswerTokens = Annotated[int, Field(ge=1, le=16_384)]
Names = Annotated[list[Name], Field(max_length=50)]


class Ai(SavesToField):
    prompt: Annotated[Text, Field(min_length=1)]
    """With tokens, other than `secrets`."""
    tables: Names = []
    """Tables that the model may search, with the rights of whoever saved the definition."""
    model: ModelName | None = None
    """Another model of the same provider. Default: FIRELANE_AI_MODEL."""
    max_answer_tokens: AnswerTokens = 4096
    """An answer that runs past this fails the step."""

    def uses(self) -> Iterator[Use]:
        return (Use(("tables", number), "table", name) for number, name in enumerate(self.tables))


class HandOver(Model):
    name: Name
    """The agent."""
    task: Text = ""
    """What it is asked to do."""
    inputs: dict[str, Any] = {}
    """Data for it. Its concurrency key can read them."""

    def uses(self) -> Iterator[Use]:
        yield Use(("name",), "agent", self.name)


def _domains(texts: list[str]) -> list[str]:
    domains = [text.strip().lower().removeprefix("@") for text in texts]
    for domain in domains:
        if "." not in domain.strip(".") or not all(mark.isalnum() or mark in "-." for mark in domain):
            raise ValueError(f"{domain[:60]!r} is not a domain: write each like example.com")
    return domains


class AiRules(Model):
    """The organization's limits on what models may be asked. Days and months are those of UTC."""

    daily_limit: int = Field(1000, ge=0, le=10**9)
    """Conversations that may begin in a day: one for each `ai` step, each run of an agent, and each draft."""
    monthly_budget: int = Field(20_000_000, ge=0, le=10**15)
    """Tokens in a month, input and output together, as the provider reports them."""
    allowed_domains: Annotated[Texts, Field(max_length=200), AfterValidator(_domains)] = []
    """Where agents may write besides to members, under `members_and_allowed_domains`."""
