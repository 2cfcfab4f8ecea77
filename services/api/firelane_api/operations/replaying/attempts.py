"""A delivery's attempts: its first run and every rerun that descends from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from firelane_contracts.statuses import DID_NOT_RUN, LIVE, RunStatus
from firelane_platform.database.sql import among
from firelane_store.schema.runs import runs

# Any other refusal means that nobody vouches for the payload.
_FORGIVABLE = ("rate_limited", "key_reused", "bad_payload")


class Attempt(NamedTuple):
    seq: int
    id: str
    definition_id: str
    version: int
    trigger: str
    status: RunStatus
    reason: str | None
    error: str | None
    size: int
    started_at: float | None
    ended_at: float | None
    rerun_of: str | None

    @property
    def is_half_done(self) -> bool:
        """It stopped on its way, perhaps after an effect. One that is merely `failed` had none."""
        return bool(self.started_at) and self.status in ("partly_failed", "timed_out", "cancelled")

    @property
    def flaw(self) -> str | None:
        """Why it can never be rerun."""
        if self.status == "refused" and self.reason not in _FORGIVABLE:
            return "refused"
        left_out = self.status != "skipped" or self.trigger in ("email", "mailbox")
        return "no_payload" if self.status in DID_NOT_RUN and left_out and not self.size else None


class Attempts(list[Attempt]):
    """Oldest first."""

    @property
    def settling(self) -> Attempt | None:
        """The attempt that makes another needless."""
        live_or_done = (one for one in self if one.status in LIVE or one.status == "succeeded")
        return next((one for one in live_or_done if one.rerun_of or one.status in LIVE), None)

    @property
    def last_started(self) -> Attempt:
        return next((one for one in reversed(self) if one.started_at), self[-1])

    @property
    def source(self) -> Attempt:
        """The last that started, since one that did not has no steps for a rerun to keep.

        One that failed before any effect gives way to an earlier one, whose effects still stand.
        """
        started = [one for one in self if one.started_at] or self
        counting = [one for one in started if one.status != "failed"]
        return counting[-1] if counting and counting[-1].is_half_done else started[-1]


def where(connection: Connection, *conditions: ColumnElement[bool], most: int | None = None) -> list[Attempt]:
    query = select(*runs.c[Attempt._fields]).where(*conditions)
    if most:
        query = query.order_by(runs.c.seq).limit(most)
    return [Attempt(*row) for row in connection.execute(query)]


def around(connection: Connection, some: Sequence[Attempt]) -> dict[str, Attempts]:
    """By the id of each of `some`, in two queries for each generation."""
    known = {one.id: one for one in some}
    new = list(some)
    while new:
        found = where(
            connection, among(runs.c.rerun_of, [one.id for one in new]), runs.c.rerun_of.is_not(None)
        )
        if parents := {one.rerun_of for one in new if one.rerun_of} - known.keys():
            found += where(connection, among(runs.c.id, parents))
        new = list({one.id: one for one in found if one.id not in known}.values())
        known |= {one.id: one for one in new}
    by_first: defaultdict[str, Attempts] = defaultdict(Attempts)
    for one in sorted(known.values()):
        by_first[_first(one, known)].append(one)
    return {one.id: by_first[_first(one, known)] for one in some}


def _first(attempt: Attempt, known: dict[str, Attempt]) -> str:
    """Its id, which is known even when the run has left the history."""
    for _ in known:
        if attempt.rerun_of not in known:
            break
        attempt = known[attempt.rerun_of]
    return attempt.rerun_of or attempt.id
