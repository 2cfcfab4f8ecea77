"""What a round saw. The checker gets this and nothing else."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(slots=True)
class Delivery:
    """One webhook or mail, however often it was sent. Its token comes back in each request to the sink."""

    kind: str
    token: str
    key: str = ""
    acknowledged_at: float | None = None
    door: str = ""
    """The replica that first acknowledged it."""
    run_ids: set = field(default_factory=set)
    """From all its answers. SMTP gives none."""


class Run(NamedTuple):
    id: str
    kind: str
    status: str
    error: str | None
    slot: float | None
    accepted_at: float
    ended_at: float | None


class Request(NamedTuple):
    """A step's call to the sink."""

    kind: str
    step: int
    run: str
    token: str
    key: str
    began: float
    answered: float


class Alert(NamedTuple):
    channel: str
    id: str
    kind: str
    automation: str | None
    run: str | None
    at: float


class Fault(NamedTuple):
    kind: str
    began: float
    ended: float
    interrupts: bool = False
    """It can take a run away from its runner in the middle of a step."""
    freezes: bool = False


@dataclass
class Observed:
    began: float = 0
    ended: float = 0
    """Schedules owe an entry for each slot between the two."""
    deliveries: list = field(default_factory=list)
    """For one key, in the order of sending: each was acknowledged before the next was sent."""
    runs: list = field(default_factory=list)
    finished_steps: dict = field(default_factory=dict)
    """By (run, step): when it succeeded, by the first committed record that was seen to say so."""
    requests: list = field(default_factory=list)
    ledger: list = field(default_factory=list)
    """For each record: its token, and how often the record trigger's run counted it."""
    model_calls: list = field(default_factory=list)
    """(token, turn, when), in the order of arrival."""
    asked_to_approve: list = field(default_factory=list)
    """The run of each request in the approver's inbox."""
    alerts: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    poison: set = field(default_factory=set)
    dead_letters: set = field(default_factory=set)
    surprises: list = field(default_factory=list)
    """Answers that no fault excuses, and processes that ended unasked."""
