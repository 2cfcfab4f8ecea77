"""A saved agent, and what it may be given to work with."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from firelane_contracts.credentials import header_value
from firelane_contracts.definitions.ai import AnswerTokens, HandOver, ModelName, Names
from firelane_contracts.definitions.steps import Retry, Step
from firelane_contracts.definitions.workflow import Concurrency, Workflow
from firelane_contracts.model import Kind, Model, Name, Text, Use
from firelane_contracts.quantities import Duration

ACTIONS = {
    "create_record": "tables",
    "update_record": "tables",
    "email": None,
    "compose": "mailboxes",
    "reply": "mailboxes",
    "workflow": "workflows",
    "agent": "agents",
    "http": "secrets",
    "connector": "connections",
    "mcp": "mcp_servers",
}
"""What changes or sends something, each with the references that it acts on."""

_REFERENCES: dict[str, Kind] = {
    "tables": "table",
    "workflows": "workflow",
    "notes": "note",
    "connections": "connection",
    "mailboxes": "mailbox",
    "mcp_servers": "mcp_server",
    "agents": "agent",
}
_ADDRESS = re.compile(r"https?://[^\s/?#@{}\\]+(/[^\s?#{}\\]*)?", re.IGNORECASE)


def _address(url: str) -> str:
    if not _ADDRESS.fullmatch(url.strip()):
        raise ValueError("write it like https://api.example.com/v1, with no password, query or token")
    return url.strip()


class Service(Model):
    """An address, and how a secret is sent there."""

    url: Annotated[str, AfterValidator(_address)]
    """The secret goes only to this address and the paths below it."""
    description: str | None = None
    """Tells the model what it is for."""
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")] = "Authorization"
    """The header that carries the secret."""
    prefix: str | None = None
    """Goes before the secret. Default: `Bearer ` in Authorization, and nothing in another header."""

    def credential(self, secret: str) -> dict[str, str]:
        return {self.header: header_value(self.header, self.prefix, secret.strip())}


class McpServer(Service):
    """A server that speaks MCP over Streamable HTTP."""

    secret: Name | None = None
    """The stored secret that requests carry."""
    read_only: list[str] = []
    """Its tools that change nothing, and so need no approval. The server's own word is not enough."""

    def uses(self) -> Iterator[Use]:
        if self.secret:
            yield Use(("secret",), "secret", self.secret)


class Note(Model):
    description: str | None = None
    """Tells an agent when to read it."""
    text: Annotated[Text, Field(max_length=30_000)]
    """Given to the model as it is, without tokens."""


class Agent(Model):
    description: str | None = None
    """Shown in lists, and to agents that can hand it work."""
    instructions: Annotated[Text, Field(min_length=1)]
    """Given to the model as they are. Tokens belong in an automation's `task`."""
    model: ModelName | None = None
    """Another model of the same provider. Default: FIRELANE_AI_MODEL."""
    concurrency: Concurrency = Concurrency()
    """How its runs may overlap, whatever starts them."""
    timeout: Duration = Duration("30m")
    """For one run, with the time that it waits for workflows and other agents."""
    max_turns: int = Field(20, ge=1, le=200)
    """Calls to the model in one run."""
    max_tokens: int = Field(500_000, ge=1)
    """Input and output of one run. Once they are used up the model is not called again."""
    max_answer_tokens: AnswerTokens = 4096
    """Output of one call."""

    tables: Names = []
    """Those it may search. Changing a record needs `approved_actions`."""
    workflows: Names = []
    """Those it may run, if approved."""
    notes: Names = []
    """Those it may read."""
    secrets: dict[Name, Service] = Field({}, max_length=50)
    """Each with the one address, and the paths below it, to which it may be sent."""
    connections: Names = []
    """Those whose actions it may run. One that changes anything needs approval."""
    mailboxes: Names = []
    """Those it may send as, if approved. Their `recipients` bound all of its mail."""
    mcp_servers: Names = []
    """Those whose tools it may call. One outside `read_only` needs approval."""
    agents: Names = []
    """Those it may hand work to, if approved."""
    approved_actions: list[str] = Field([], max_length=200)
    """What it may change or send: `ACTION`, `ACTION/NAME`, `connector/NAME/ACTION` or `mcp/NAME/TOOL`."""

    def uses(self) -> Iterator[Use]:
        for key, kind in _REFERENCES.items():
            yield from (Use((key, number), kind, name) for number, name in enumerate(getattr(self, key)))
        yield from (Use(("secrets", name), "secret", name) for name in self.secrets)

    def approves(self, *action: str) -> bool:
        approved = (tuple(one.split("/", 2)) for one in self.approved_actions)
        return any(action[: len(one)] == one for one in approved)

    def as_workflow(self, name: str, task: str) -> Workflow:
        """What a run of it does."""
        step = Step(agent=HandOver(name=name, task=task), retry=Retry(attempts=5))
        return Workflow(steps=[step], concurrency=self.concurrency, timeout=self.timeout)

    @model_validator(mode="after")
    def _approves_what_it_has(self) -> Self:
        for approved in self.approved_actions:
            if complaint := self._complaint(*approved.split("/", 2)):
                raise ValueError(f"the approved action {approved[:100]!r} {complaint}")
        return self

    def _complaint(self, action: str, reference: str | None = None, detail: str | None = None) -> str | None:
        if action not in ACTIONS:
            return f"is unknown; each starts with one of: {', '.join(ACTIONS)}"
        if (key := ACTIONS[action]) is None:
            return None if reference is None else f"takes nothing after {action}"
        if detail is not None and action not in ("connector", "mcp"):
            return f"takes nothing after {reference}"
        if reference is None:
            return None if getattr(self, key) else f"has nothing to act on: the agent has no {key}"
        return None if reference in getattr(self, key) else f"names something that is not among its {key}"
