"""How automations have been doing, in a few queries however many there are."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Text, func, select
from typing_extensions import TypedDict

from firelane_api.operations.forms import Time, time_of
from firelane_contracts.mailboxes import MailboxStates
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import FAILED, LIVE, RunStatus
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import NOT_SUCCEEDED, failing, runs
from firelane_store.sequence import seq_at

RECENT_RUNS = 20

_SUMMARY_DAYS = 30
_LATEST_REFUSALS = 10
_KEY_DIGITS = 19


class LastRun(TypedDict):
    id: str
    status: RunStatus
    reason: str | None
    at: Time


class Health(TypedDict):
    failing_since: Time | None
    streak: int
    last_run: LastRun | None
    live_run: str | None
    """A run that has yet to end, and so stands in the way of Run now."""
    recent: list[RunStatus]
    """The latest runs, oldest first."""
    success_rate: float | None
    """Among those of `recent` that succeeded or failed."""


class MailboxHealth(TypedDict):
    healthy: bool
    since: Time
    error: str | None


class RefusedSender(TypedDict):
    run_id: str
    domain: str | None
    at: Time


class RefusedSenders(TypedDict):
    days: int
    minutes: int
    domains: int
    last_at: Time | None
    latest: list[RefusedSender]


def having(status: RunStatus) -> list[ColumnElement[bool]]:
    return [runs.c.status == status] + ([] if status == "succeeded" else [NOT_SUCCEEDED])


def nth_newest(
    number: int, *conditions: ColumnElement[bool], of: Any = runs, take: Any = None
) -> ColumnElement[Any]:
    """For each row of `definitions`, the `seq` of one of its runs, counted from 1. It reads only an index."""
    query = select(of.c.seq if take is None else take)
    query = query.where(of.c.definition_id == definitions.c.id, *conditions)
    return (
        query.order_by(of.c.seq.desc()).offset(number - 1).limit(1).correlate(definitions).scalar_subquery()
    )


def of(connection: Connection, ids: Sequence[str]) -> dict[str, Health]:
    outcomes: defaultdict[str, list[Any]] = defaultdict(list)
    newest: list[int] = []
    for id, seq, packed in connection.execute(_recent_runs(ids)):
        # Every key since 1986 has the same length, so they sort as text.
        outcomes[id] = [run[_KEY_DIGITS:] for run in sorted(packed.split(","))]
        newest.append(seq)
    last, live = _last_runs(connection, newest), _live_runs(connection, ids)
    streaks = connection.execute(select(failing).where(among(failing.c.definition_id, ids)))
    failures = {row.definition_id: (row.since, row.streak) for row in streaks}
    return {id: _health(*failures.get(id, (None, 0)), last.get(id), live.get(id), outcomes[id]) for id in ids}


def success_rate(counts: Mapping[RunStatus, int]) -> float | None:
    succeeded = counts.get("succeeded", 0)
    counted = succeeded + sum(counts.get(status, 0) for status in FAILED)
    return round(succeeded / counted, 3) if counted else None


def of_mailbox(states: MailboxStates, id: str) -> MailboxHealth | None:
    found = states.health(id)
    return {"healthy": found.healthy, "since": rfc3339(found.since), "error": found.error} if found else None


def refused_senders(connection: Connection, id: str) -> RefusedSenders:
    since = time.time() - _SUMMARY_DAYS * 86400
    query = select(runs.c.id, runs.c.domain, runs.c.accepted_at).where(
        runs.c.definition_id == id,
        runs.c.status == "refused",
        NOT_SUCCEEDED,
        runs.c.seq >= seq_at(since),
        runs.c.reason == "sender_refused",
    )
    rows = connection.execute(query.order_by(runs.c.seq.desc())).all()
    return {
        "days": _SUMMARY_DAYS,
        "minutes": len({at // 60 for _, _, at in rows}),
        "domains": len({domain for _, domain, _ in rows if domain}),
        "last_at": time_of(max((at for _, _, at in rows), default=None)),
        "latest": [
            {"run_id": run, "domain": domain, "at": rfc3339(at)}
            for run, domain, at in rows[:_LATEST_REFUSALS]
        ],
    }


def _recent_runs(ids: Sequence[str]) -> Select[*tuple[Any, ...]]:
    """A row for each automation, since one for each run costs more than finding the runs does."""
    floor = func.coalesce(nth_newest(RECENT_RUNS, of=runs.alias("newer")), 0)
    packed = func.aggregate_strings(runs.c.seq.cast(Text) + runs.c.status, ",")
    return (
        select(definitions.c.id, func.max(runs.c.seq), packed)
        .join_from(definitions, runs, (runs.c.definition_id == definitions.c.id) & (runs.c.seq >= floor))
        .where(among(definitions.c.id, ids))
        .group_by(definitions.c.id)
    )


def _last_runs(connection: Connection, seqs: list[int]) -> dict[str, LastRun]:
    columns = runs.c["definition_id", "id", "status", "reason", "accepted_at"]
    return {
        definition: {"id": id, "status": status, "reason": reason, "at": rfc3339(at)}
        for definition, id, status, reason, at in connection.execute(
            select(*columns).where(among(runs.c.seq, seqs))
        )
    }


def _live_runs(connection: Connection, ids: Sequence[str]) -> dict[str, str]:
    first = func.coalesce(*(nth_newest(1, *having(status), take=runs.c.id) for status in LIVE))
    found = connection.execute(select(definitions.c.id, first).where(among(definitions.c.id, ids)))
    return {id: run for id, run in found if run}


def _health(
    since: float | None, streak: int, last: LastRun | None, live: str | None, recent: list[RunStatus]
) -> Health:
    return {
        "failing_since": time_of(since),
        "streak": streak,
        "last_run": last,
        "live_run": live,
        "recent": recent,
        "success_rate": success_rate(Counter(recent)),
    }
