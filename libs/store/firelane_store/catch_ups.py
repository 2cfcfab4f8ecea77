"""Admitting the fires of `table` triggers: the daily limit, and the one run that makes up for skipped ones.

That run is queued at once behind the run in its way, so it needs nothing from whoever ends that one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, delete, func, select, update

from firelane_contracts import ids
from firelane_contracts.admission import Admitted, Arrival, Verdict, waiting
from firelane_contracts.definitions.steps import walk
from firelane_contracts.plans import Plan
from firelane_contracts.statuses import DID_NOT_RUN
from firelane_platform.database.bulk import overwrite
from firelane_store.schema.runs import fires, runs
from firelane_store.schema.triggers import catch_ups
from firelane_store.sequence import seq_at

MOST_IN_A_ROW = 3
_DAY = 86400
_SAVE = overwrite(catch_ups)

Admit = Callable[[list[Arrival]], list[Admitted]]


def is_for(arrival: Arrival) -> bool:
    return arrival.fire.trigger == "table" and not (arrival.fire.by or arrival.verdict)


def admit(connection: Connection, arrival: Arrival, now: float, plainly: Admit) -> list[Admitted]:
    """The caller holds the automation's gates."""
    lanes = ids.derived(arrival.plan.id, [lane.name for lane in arrival.gates.lanes] if arrival.gates else [])
    last = connection.execute(select(catch_ups).where(catch_ups.c.lanes == lanes)).first()
    pending = last and _yet_to_start(connection, last.run_seq)
    if not pending and (spent := _over_the_limit(connection, arrival.plan, now)):
        return plainly([replace(arrival, verdict=spent, gates=None)])
    admitted = plainly([arrival])
    if not admitted:
        return []
    [entry] = admitted
    if entry.reason != "overlap":
        connection.execute(delete(catch_ups).where(catch_ups.c.lanes == lanes))
        return admitted
    table = str((arrival.fire.origin or {})["table"])
    earlier = 0 if last is None else last.earlier if pending else last.in_a_row
    in_a_row = earlier + 1 if _writes(arrival.plan, table) else 0
    if in_a_row > MOST_IN_A_ROW and not pending:
        sequel = (
            f"No catch-up is queued: the last {MOST_IN_A_ROW} runs were catch-ups for a table that this"
            f" automation writes itself, as it does {table}."
        )
        return [_explained(connection, entry, sequel)]
    follower = _follower(arrival, pending.id if pending else ids.derived(arrival.fire.id, "catch_up"))
    if pending:
        _retell(connection, pending.seq, follower)
    queued = [] if pending else plainly([follower])
    seq = pending.seq if pending else queued[0].seq
    _SAVE(connection, [{"lanes": lanes, "run_seq": seq, "earlier": earlier, "in_a_row": in_a_row}])
    return [_explained(connection, entry, f"Run {follower.fire.id} will catch up afterwards."), *queued]


def _yet_to_start(connection: Connection, seq: int) -> Any:
    """Locked, so that no runner takes it before it has been told the latest table."""
    unstarted = runs.c.seq == seq, runs.c.status == "queued", runs.c.started_at.is_(None)
    return connection.execute(select(runs.c.seq, runs.c.id).where(*unstarted).with_for_update()).first()


def _over_the_limit(connection: Connection, plan: Plan, now: float) -> Verdict | None:
    assert plan.trigger is not None and plan.trigger.table is not None
    most = plan.trigger.table.runs_per_day
    lately = select(func.count()).where(
        runs.c.definition_id == plan.id,
        runs.c.seq >= seq_at(now - _DAY),
        runs.c.status.not_in(DID_NOT_RUN),
        runs.c.started_by.is_(None),
    )
    if connection.execute(lately).scalar_one() < most:
        return None
    return Verdict(
        "skipped", "daily_limit", f"It has had its {most} runs in the last 24 hours (runs_per_day)."
    )


def _writes(plan: Plan, table: str) -> bool:
    assert plan.trigger is not None and plan.trigger.table is not None
    steps = [step for _, step in walk(plan.target.steps)]
    updates = any(step.update_record for step in steps)
    return table in plan.trigger.table.writes or any(
        (step.create_record and step.create_record.table == table)
        or (updates and step.find_records and step.find_records.table == table)
        or (step.http and step.http.method != "GET" and f"/tables/{table}/" in step.http.url)
        for step in steps
    )


def _follower(skipped: Arrival, id: str) -> Arrival:
    assert skipped.gates is not None
    fire = skipped.fire.model_copy(update={"id": id, "timing": "catch_up"})
    gates = skipped.gates._replace(lanes=waiting(skipped.gates.lanes))
    return Arrival(fire, skipped.plan, fire.encode(), None, gates)


def _retell(connection: Connection, seq: int, latest: Arrival) -> None:
    connection.execute(update(fires).where(fires.c.seq == seq).values(record=latest.record))
    connection.execute(update(runs).where(runs.c.seq == seq).values(version=latest.plan.version))


def _explained(connection: Connection, entry: Admitted, sequel: str) -> Admitted:
    detail = f"{entry.detail} {sequel}"
    connection.execute(update(runs).where(runs.c.seq == entry.seq).values(detail=detail))
    return entry._replace(detail=detail)
