"""What the versions in one rehearsal share, and what each kind of history must offer."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, select

from firelane_api.context import Context
from firelane_contracts.events import Fire
from firelane_contracts.fields.records import Change
from firelane_contracts.fields.views import Viewer
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.tally import Occurrence
from firelane_contracts.schedules import Calendar
from firelane_store.sequence import seq_at

MOST = 200_000
"""Occurrences for one version. Of more, the latest are replayed."""
PAGE = 500

Logged = tuple[list[Change], Viewer]


@dataclass
class Stage:
    context: Context
    since: float
    until: float
    capped: str | None = None
    """Why it starts later than was asked."""
    notes: dict[str, str] = field(default_factory=dict)
    """What it cannot know, by kind."""
    by_days: bool = False
    """A schedule has so many slots that one stands for each day's."""
    slots_differ: bool = False
    """That cannot be done, since in one of the versions their fate depends on their time."""
    calendars: list[Calendar] = field(default_factory=list)
    last_page: dict[object, Logged] = field(default_factory=dict)
    """Of a table's log, so that two versions read it once."""

    def start_at(self, earliest: float, why: str) -> None:
        if earliest > self.since:
            self.since, self.capped = earliest, why

    def holds(self, seq: ColumnElement[int]) -> ColumnElement[bool]:
        return seq.between(seq_at(self.since), seq_at(self.until))

    def keep_to_latest(
        self, connection: Connection, seq: Column[Any], at: Column[Any], *which: ColumnElement[bool]
    ) -> None:
        newest_first = select(at).where(self.holds(seq), *which).order_by(seq.desc())
        if (edge := connection.scalar(newest_first.offset(MOST).limit(1))) is not None:
            self.start_at(edge, f"A rehearsal replays the latest {MOST:,} at most")


class Source(ABC):
    """What one version's trigger would have heard."""

    reads_a_removed_field = False

    def __init__(self, stage: Stage, plan: Plan) -> None:
        assert plan.trigger is not None
        self.stage = stage
        self.plan = plan
        self.trigger = plan.trigger
        self.read = stage.context.store.read

    @abstractmethod
    async def survey(self) -> None:
        """Move the stage's start to where this history begins."""

    @abstractmethod
    def pages(self) -> AsyncGenerator[Iterable[Occurrence]]:
        """Oldest first. A page is gone through in a thread, before the next is asked for."""

    def fire(self, id: str, at: float, **details: Any) -> Fire:
        plan = self.plan
        whose = {"definition": plan.id, "definition_version": plan.version, "name": plan.name}
        return Fire.model_validate({"id": id, "at": at, "trigger": self.trigger.kind, **whose, **details})
