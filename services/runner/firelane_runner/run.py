"""A run while this runner holds it."""

import time
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from firelane_contracts.admission import Verdict
from firelane_contracts.events import Fire, Raised
from firelane_contracts.plans import Plan
from firelane_contracts.progress import StepRecord
from firelane_contracts.roots import FireRoots
from firelane_runner import secrecy

T = TypeVar("T")


@dataclass(slots=True)
class Run:
    seq: int
    fire: Fire
    plan: Plan
    gated: bool
    confirmed_at: float
    """When, on the monotonic clock, the database last showed that it is ours."""
    epoch: int = 0
    recoveries: int = 0
    spent: float = 0.0
    stop: Verdict | None = None
    """Somebody asked for it to end."""
    roots: FireRoots | None = None
    """Set once the payload is loaded."""
    records: dict[str, StepRecord] = field(default_factory=dict)
    """By path: the top-level steps, and those of the items in hand."""
    unsaved: dict[str, StepRecord] = field(default_factory=dict)
    events: list[Raised] = field(default_factory=list)
    """Published with the next checkpoint."""
    outputs: dict[str, StepRecord] = field(default_factory=dict)
    """The finished steps, by id."""
    results: dict[str, StepRecord] = field(default_factory=dict)
    """By token root: the latest finished step of its kind."""
    items: list[Any] = field(default_factory=list)
    """The item of each loop that it is in, the innermost last."""
    secrets: dict[str, str] = field(default_factory=dict)
    concealed: set[str] = field(default_factory=set)
    """Secrets that steps came by without a token."""
    spellings: list[str] = field(default_factory=list)
    """Of those secrets, to be masked."""
    taken_at: float = field(default_factory=time.monotonic)

    def time_spent(self) -> float:
        return self.spent + time.monotonic() - self.taken_at

    def time_left(self) -> float:
        timeout = self.plan.target.timeout
        return timeout.seconds - self.time_spent() if timeout else float("inf")

    def masked(self, value: T) -> T:
        """`value` without the secrets that this run can use."""
        return cast(T, secrecy.masked(value, self.spellings)) if self.spellings else value

    def note(self, path: str, record: StepRecord) -> None:
        self.records[path] = self.unsaved[path] = record
