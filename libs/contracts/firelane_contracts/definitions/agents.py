"""A saved agent, and what it may be given to work with."""

from firelane_contracts.definitions.ai import HandOver
from firelane_contracts.definitions.steps import Step
from firelane_contracts.definitions.workflow import Concurrency, Workflow
from firelane_contracts.model import Model, Text


class Agent(Model):
    description: str | None = None
    instructions: Text
    concurrency: Concurrency = Concurrency()

    def as_workflow(self, name: str, task: str) -> Workflow:
        """What a run of it does."""
        return Workflow(steps=[Step(agent=HandOver(name=name, task=task))], concurrency=self.concurrency)


class Note(Model):
    text: str


class McpServer(Model):
    url: str
