"""A plan is one version of an automation or workflow with its references resolved. It never changes."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from firelane_contracts import jsontext, references
from firelane_contracts.definitions.agents import Agent
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import ForEach, Step, walk
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Model
from firelane_contracts.seen import Wanted, wanted
from firelane_contracts.templates import Path

MAPPED_ITEMS = "{{trigger.items}}"


class EachFound(ForEach):
    """The steps below a `find_records` that runs them for each record."""

    steps: list[Step]


def _with_loops(steps: list[Step]) -> list[Step]:
    done = []
    for number, step in enumerate(steps, 1):
        if step.for_each:
            loop = step.for_each.model_copy(update={"steps": _with_loops(step.for_each.steps)})
            done.append(step.model_copy(update={"for_each": loop}))
        else:
            done.append(step)
        if step.find_records and step.find_records.for_each and (below := _with_loops(steps[number:])):
            return [*done, Step(for_each=EachFound(items="{{found.ids}}", steps=below))]
    return done


class Plan(Model):
    id: str
    version: int
    name: str
    project: str
    automation: Automation | None = None
    """None when a workflow or an agent is started directly."""
    workflow_id: str | None = None
    """The workflow's or the agent's. None when the steps are inline."""
    workflow: Workflow | None = None
    agent: Agent | None = None

    @cached_property
    def target(self) -> Workflow:
        if self.workflow is not None:
            return self.workflow
        if self.agent is not None:
            task = self.automation.task if self.automation else ""
            return self.agent.as_workflow(self.workflow_name or self.name, task)
        assert self.automation is not None
        return self.automation.inline_workflow()

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return self.target.with_defaults(self.automation.inputs if self.automation else {})

    @cached_property
    def secrets(self) -> frozenset[str]:
        """The names of the secrets that its steps use."""
        return frozenset(name for _, name in references.secrets(self.target))

    @cached_property
    def steps(self) -> list[Step]:
        """What a run does. A webhook that maps its payload to items does the steps once for each."""
        steps = _with_loops(self.target.steps)
        return [Step(for_each=ForEach(items=MAPPED_ITEMS, steps=steps))] if self.maps_items else steps

    @cached_property
    def maps_items(self) -> bool:
        return bool(self.trigger and self.trigger.webhook and self.trigger.webhook.items)

    @cached_property
    def uses_model(self) -> bool:
        return any(step.ai or step.agent for _, step in walk(self.target.steps))

    @cached_property
    def record_table(self) -> str | None:
        """The table of the record that each of its runs is about."""
        return self.trigger.record_table if self.trigger else None

    @cached_property
    def paths(self) -> list[Path]:
        """Of all its tokens."""
        tokens = [*self._early_tokens(), *references.tokens_of_steps(self.target.steps)]
        return [token.path for token in tokens if token.path]

    @cached_property
    def wants(self) -> dict[str, Wanted]:
        """What its tokens read of a `record` and of an `item`."""
        return {root: wanted(root, self.paths) for root in ("record", "item")}

    @cached_property
    def wants_at_admission(self) -> Wanted:
        """What `when` and the keys read of a `record`."""
        return wanted("record", (token.path for token in self._early_tokens()))

    def _early_tokens(self) -> Iterator[references.Token]:
        yield from references.tokens_in(self.target.concurrency.key, ())
        yield from references.early_tokens(self.automation) if self.automation else ()

    @cached_property
    def reads_payload_at_admission(self) -> bool:
        own = self.automation and self.automation.given(("when", "debounce", "throttle"))
        return bool(own or self.target.concurrency.key)

    @property
    def trigger(self) -> Trigger | None:
        return self.automation.trigger if self.automation else None

    @property
    def automation_name(self) -> str | None:
        return self.name if self.automation else None

    @property
    def workflow_name(self) -> str | None:
        return (self.automation.workflow or self.automation.agent) if self.automation else self.name

    @property
    def target_id(self) -> str:
        """Runs with the same target share its concurrency setting."""
        return self.workflow_id or self.id

    @property
    def order(self) -> tuple[str, str] | None:
        """A prefix and a template for the key of fires whose order matters."""
        automation, concurrency = self.automation, self.target.concurrency
        if automation and automation.debounce:
            return self.id, automation.debounce.key
        if concurrency.overlap in ("queue", "replace"):
            return self.target_id, concurrency.key
        if automation and automation.trigger.schedule:
            return self.id, ""
        return None

    def run_root(self, id: str) -> dict[str, str | None]:
        """What the `run` tokens hold."""
        names = {"automation": self.automation_name, "workflow": self.workflow_name}
        return {"id": id, "project": self.project, **names}

    def work_out(self) -> None:
        """Do now what its first run would otherwise wait for."""
        _ = self.steps, self.secrets, self.inputs, self.reads_payload_at_admission, self.uses_model

    def encode(self) -> bytes:
        return jsontext.dumps(self.written())

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls.model_validate(jsontext.loads(data), extra="ignore")
