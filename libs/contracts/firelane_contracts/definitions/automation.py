"""An automation: one trigger, optional conditions, and one target."""

from typing import Any, Self

from pydantic import Field, model_validator

from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.steps import Steps
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.definitions.workflow import Concurrency, Workflow
from firelane_contracts.model import Kind, Model, Name, Text
from firelane_contracts.quantities import Duration

_SCHEDULE_FAILURES = 10


class Debounce(Model):
    period: Duration
    """A fire runs once this long has passed with no newer one of its key."""
    key: Text = ""
    """With tokens. Each value is debounced by itself."""


class Throttle(Model):
    limit: int = Field(ge=1, le=10_000)
    """Most runs of one key that start in any `period`. The rest wait their turn."""
    period: Duration
    key: Text = ""
    """With tokens. Each value has a limit of its own."""


class Alerts(Model):
    after_failures: int = Field(1, ge=1)
    """Alert once this many runs in a row have failed."""
    sender_refused: bool = True
    """Whether refused senders are reported."""


class Automation(Model):
    description: str | None = None
    tags: list[Name] = Field([], max_length=20)
    """Labels to filter lists by."""
    trigger: Trigger
    """What starts it: exactly one kind."""
    when: Condition | None = None
    """It runs only for fires that this holds for."""
    inputs: dict[str, Any] = {}
    """Values for the `inputs` tokens, checked against those that its workflow declares."""
    debounce: Debounce | None = None
    """Runs only the last of a burst of fires."""
    throttle: Throttle | None = None
    """Spreads runs out over time, and drops none."""
    pause_after_failures: int | None = Field(None, ge=0)
    """Pause after this many failures in a row; 0 never does. Default: 10 for a schedule, otherwise 0."""
    expect_every: Duration | None = None
    """Alert when this long passes with no fire."""
    alerts: Alerts = Alerts()
    """When its troubles are reported."""

    workflow: Name | None = None
    """The workflow that it runs. Give this, `agent` or `steps`."""
    agent: Name | None = None
    """The agent that it runs."""
    task: Text = ""
    """With `agent`: what it is asked to do."""
    steps: Steps | None = None
    """Its own steps, run from top to bottom."""
    concurrency: Concurrency | None = None
    """With `steps`; a workflow carries its own."""
    timeout: Duration | None = None
    """With `steps`; a workflow carries its own."""

    @property
    def failures_before_pause(self) -> int:
        if self.pause_after_failures is not None:
            return self.pause_after_failures
        return _SCHEDULE_FAILURES if self.trigger.schedule else 0

    @property
    def shared_target(self) -> tuple[Kind, str] | None:
        """The workflow or agent that it runs."""
        if self.workflow:
            return "workflow", self.workflow
        return ("agent", self.agent) if self.agent else None

    def inline_workflow(self) -> Workflow:
        assert self.steps is not None
        return Workflow(steps=self.steps, concurrency=self.concurrency or Concurrency(), timeout=self.timeout)

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        self.only_one_of(("workflow", "agent", "steps"), "an automation")
        if (target := self.shared_target) and (misplaced := self.given(("concurrency", "timeout"))):
            raise ValueError(f"set {misplaced[0]} on the {target[0]} {target[1]!r}, which carries it")
        if self.task and not self.agent:
            raise ValueError("task is for an agent")
        return self
