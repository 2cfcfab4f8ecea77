"""The steps that ask a model."""

from collections.abc import Iterator

from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.model import Model, Name, Text, Use


class Ai(SavesToField):
    prompt: Text


class HandOver(Model):
    name: Name
    """The agent."""
    task: Text = ""

    def uses(self) -> Iterator[Use]:
        yield Use(("name",), "agent", self.name)


class AiRules(Model):
    """The organization's limits on what models may be asked."""
