"""Admitting fires: each becomes exactly one run, however often it is delivered."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, select, union_all

from firelane_contracts import ids, jsontext
from firelane_contracts.admission import Admitted, Arrival, Verdict
from firelane_contracts.events import Fire, Outcome
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import among
from firelane_store import catch_ups, endings, gates, lanes, outbox, queues
from firelane_store.schema.runs import blob_refs, fires, pruned_ids, runs
from firelane_store.sequence import next_seq

_KNOWN = union_all(
    select(runs.c.id, runs.c.digest).where(among(runs.c.id, "ids")),
    select(pruned_ids.c.id, pruned_ids.c.digest).where(among(pruned_ids.c.id, "pruned")),
)
_INSERT_RUNS = inserts(runs)
_INSERT_FIRES = inserts(fires)
_INSERT_BLOB_REFS = inserts(blob_refs)

Row = dict[str, Any]


def admit(
    connection: Connection,
    arrivals: Sequence[Arrival],
    now: float,
    owner: str | None = None,
    may_start: Collection[str] = (),
) -> list[Admitted]:
    """Record the arrivals that are no repeats. Those in `may_start` that nothing holds back go to `owner`."""
    rebuilds = [one for one in arrivals if catch_ups.is_for(one)]
    gated = [*rebuilds, *(one for one in arrivals if one.gates)]
    lanes.lock(connection, [(one.plan.id, one.plan.target_id) for one in gated])
    plainly = partial(_admit, connection, now, owner, may_start)
    if not rebuilds:
        return plainly(arrivals)
    admitted = plainly([one for one in arrivals if not catch_ups.is_for(one)])
    return admitted + [entry for one in rebuilds for entry in catch_ups.admit(connection, one, now, plainly)]


def _admit(
    connection: Connection,
    now: float,
    owner: str | None,
    may_start: Collection[str],
    arrivals: Sequence[Arrival],
) -> list[Admitted]:
    new = _without_repeats(connection, arrivals)
    rows = [_row(arrival) for arrival in new]
    entrants = {
        row["seq"]: gates.Entrant(row["seq"], row["id"], arrival.fire.at, arrival.gates)
        for arrival, row in zip(new, rows, strict=True)
        if arrival.gates
    }
    passage = gates.Passage(connection, list(entrants.values()), now)
    for arrival, row in zip(new, rows, strict=True):
        entrant = entrants.get(row["seq"])
        if verdict := entrant.verdict if entrant else arrival.verdict:
            _close(row, arrival.fire, verdict, now)
        elif entrant and entrant.gate:
            row.update(gate=entrant.gate, gates=gates.encode(entrant.gates), blocked_by=entrant.blocked_by)
            _park(connection, row, arrival.fire, entrant.wake_at)
        elif row["id"] in may_start and not passage.displaces(row["seq"]):
            row.update(status="running", owner=owner, started_at=now)
        else:
            _park(connection, row, arrival.fire, now)
    _insert(connection, new, rows)
    passage.finish()
    return [
        Admitted(
            arrival, row["seq"], row["status"], row.get("reason"), row.get("detail"), row.get("blocked_by")
        )
        for arrival, row in zip(new, rows, strict=True)
    ]


def known(connection: Connection, wanted: list[str]) -> dict[str, str | None]:
    """Those of the ids that have had a run, each with the digest of its body if it has one."""
    return {id: digest for id, digest in connection.execute(_KNOWN, {"ids": wanted, "pruned": wanted})}


def _without_repeats(connection: Connection, arrivals: Sequence[Arrival]) -> list[Arrival]:
    digests = known(connection, [arrival.fire.id for arrival in arrivals])
    new, reused = [], []
    for arrival in arrivals:
        fire = arrival.fire
        if fire.id not in digests:
            digests[fire.id] = fire.digest
            new.append(arrival)
        elif fire.digest != digests[fire.id] and fire.digest and digests[fire.id]:
            reused.append(_as_reused_key(arrival))
    return new + _without_repeats(connection, reused) if reused else new


def _as_reused_key(arrival: Arrival) -> Arrival:
    first = arrival.fire.id
    fire = arrival.fire.model_copy(update={"id": ids.derived(first, "key_reused", arrival.fire.digest)})
    detail = f"Its idempotency key was first used with another body, by run {first}."
    verdict = Verdict("refused", "key_reused", detail, first)
    return replace(arrival, fire=fire, record=fire.encode(), verdict=verdict, gates=None)


def _row(arrival: Arrival) -> Row:
    fire = arrival.fire
    row: Row = {
        "seq": next_seq(),
        "id": fire.id,
        "definition_id": fire.definition,
        "version": fire.definition_version,
        "trigger": fire.trigger,
        "size": fire.size,
        "accepted_at": fire.at,
    }
    if fire.digest:
        row["digest"] = fire.digest
    if fire.by or fire.slot or fire.rerun_of:
        row.update(started_by=fire.by, slot=fire.slot, rerun_of=fire.rerun_of)
    if arrival.gates:
        row["target_id"] = arrival.plan.target_id
    return row


def _close(row: Row, fire: Fire, verdict: Verdict, now: float) -> None:
    row.update(verdict._asdict(), detail=verdict.detail and jsontext.printable(verdict.detail), ended_at=now)
    if refusal := fire.refusal:
        row.update(count=refusal.count, domain=refusal.domain and jsontext.printable(refusal.domain, 255))


def _park(connection: Connection, row: Row, fire: Fire, wake_at: float | None) -> None:
    row.update(status="queued", queue=queue_of(fire), wake_at=wake_at)
    if wake_at is not None:
        outbox.due(connection, row["queue"], wake_at)


def queue_of(fire: Fire) -> str:
    return queues.under_way(fire.definition) if fire.by else queues.new_runs(fire.definition)


def _insert(connection: Connection, new: list[Arrival], rows: list[Row]) -> None:
    records, refs, outcomes = [], [], []
    for arrival, row in zip(new, rows, strict=True):
        fire, seq = arrival.fire, row["seq"]
        records.append({"seq": seq, "record": arrival.record})
        if fire.blobs or (fire.body and fire.body.blob):
            names = {*(fire.blobs or ()), fire.body and fire.body.blob}
            refs += [{"run_seq": seq, "name": name} for name in names if name]
        if "ended_at" in row:
            facts = {"status": row["status"], "reason": row["reason"], "domain": row.get("domain")}
            outcomes.append(Outcome(run=fire.id, definition=fire.definition, at=fire.at, **facts))
    _INSERT_RUNS(connection, rows)
    _INSERT_FIRES(connection, records)
    _INSERT_BLOB_REFS(connection, refs)
    endings.announce(connection, outcomes)
