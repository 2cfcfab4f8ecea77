"""Saving the progress of many runs in one transaction, each only if this runner still holds it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, literal_column, null, select

from firelane_contracts import jsontext, progress, topics
from firelane_contracts.admission import Verdict
from firelane_contracts.fields.records import Refusal
from firelane_contracts.progress import StepRecord
from firelane_contracts.statuses import LiveStatus
from firelane_platform.batching import Batcher
from firelane_platform.database.bulk import overwrite, update_by
from firelane_platform.database.sql import among
from firelane_platform.outage import persist
from firelane_runner import awaited_events
from firelane_runner.run import Run
from firelane_store import endings, lanes, outbox, queues
from firelane_store.endings import Ending
from firelane_store.outbox import Store
from firelane_store.records import sharing
from firelane_store.schema.runs import runs, steps
from firelane_store.steadiness import steady

_MOST_BYTES = 8 * 2**20
_ZERO: Any = literal_column("0")
_HELD = (
    select(runs.c.seq, runs.c.epoch, runs.c.stopping, runs.c.reason, runs.c.detail, runs.c.blocked_by)
    .where(among(runs.c.seq, "seqs"), runs.c.owner.is_not(None))
    .order_by(runs.c.seq)
    .with_for_update()
)
_STEPS = select(*steps.c["run_seq", "path", "record"]).where(
    among(steps.c.run_seq, "seqs"), steps.c.nested == bindparam("nested"), among(steps.c.path, "paths")
)
_SAVE_STEPS = overwrite(steps)
_PROGRESS = update_by(runs.c.seq, "spent", "recoveries")
_PARK = update_by(
    runs.c.seq, "status", "queue", "wake_at", "wait_key", "spent", owner=null(), recoveries=_ZERO
)


class Lost(Exception):
    """The run is no longer this runner's. Drop it: whoever holds it now carries on."""


class Parking(NamedTuple):
    status: LiveStatus
    until: float
    wait_key: str | None = None
    seen: int = 0
    along: Callable[[Connection], None] | None = None


@dataclass(slots=True)
class _Checkpoint:
    run: Run
    steps: list[dict[str, Any]]
    then: Parking | Ending | None
    recoveries: int


class _Writing(NamedTuple):
    run: Run
    path: str
    work: Callable[[Connection], StepRecord]


_Written = StepRecord | Verdict | Exception


class Checkpoints:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._batcher: Batcher[_Checkpoint, Verdict | None] = Batcher(self._flush, most=500)
        self._writer: Batcher[_Writing, StepRecord | Verdict] = sharing.batcher(self._write)

    async def save(self, run: Run, then: Parking | Ending | None = None) -> None:
        """Commit what is unsaved, waiting out any outage, and park or end the run. Raises Lost.

        Sets `run.stop` if somebody has asked it to end; it is then not parked.
        """
        rows = _rows(run, run.unsaved)
        asked_at = time.monotonic()
        # Only a finished step shows that this run is not what killed its last runner.
        cleared = run.recoveries and any(record["status"] == "succeeded" for record in run.unsaved.values())
        checkpoint = _Checkpoint(run, rows, then, 0 if cleared else run.recoveries)
        run.stop = await self._batcher.submit(checkpoint)
        run.confirmed_at, run.recoveries = asked_at, checkpoint.recoveries
        run.unsaved.clear()
        run.events.clear()

    async def save_with(
        self, run: Run, path: str, work: Callable[[Connection], StepRecord]
    ) -> StepRecord | None:
        """Commit what is unsaved, what `work` writes, and the record that it returns for `path`. Raises Lost.

        Does none of it, and sets `run.stop`, if somebody has asked the run to end.
        """
        asked_at = time.monotonic()
        result = await self._writer.submit(_Writing(run, path, work))
        if isinstance(result, Verdict):
            run.stop = result
            return None
        run.confirmed_at = asked_at
        run.unsaved.clear()
        run.events.clear()
        return result

    async def _flush(self, batch: list[_Checkpoint]) -> list[Verdict | Exception | None]:
        if len(batch) > 1 and sum(len(row["record"]) for one in batch for row in one.steps) > _MOST_BYTES:
            half = len(batch) // 2
            return await self._flush(batch[:half]) + await self._flush(batch[half:])
        try:
            return await persist(lambda: self._store.write(_commit, batch))
        except Exception as error:
            if len(batch) == 1:
                return [error]
            return [result for checkpoint in batch for result in await self._flush([checkpoint])]

    async def _write(self, batch: list[_Writing]) -> list[_Written]:
        return await persist(partial(self._store.write, _commit_with, batch))


def _rows(run: Run, records: dict[str, StepRecord]) -> list[dict[str, Any]]:
    return [
        {"run_seq": run.seq, "nested": "." in path, "path": path, "record": jsontext.dumps(record)}
        for path, record in records.items()
    ]


def _raise_events(connection: Connection, run: Run) -> None:
    for event in run.events:
        outbox.send(connection, topics.EVENTS, event, event.name)


def _commit_with(connection: Connection, batch: list[_Writing]) -> list[_Written]:
    """Does the first of them, and as many more as there is time for."""
    seqs = [one.run.seq for one in batch]
    held = {row.seq: row for row in connection.execute(_HELD, {"seqs": seqs})}
    stored = _stored(connection, batch)
    results: list[_Written] = []
    saved = []
    with steady(connection):
        for run, path, work in sharing.while_there_is_time(batch):
            row = held.get(run.seq)
            if row is None or row.epoch != run.epoch:
                results.append(Lost())
            # A commit that was reported as failed may have succeeded.
            elif (record := stored.get((run.seq, path))) and _is_committed(record):
                results.append(record)
            elif row.stopping:
                results.append(Verdict("cancelled", *row[3:]))
            else:
                try:
                    record = work(connection)
                except Refusal as refusal:
                    # It has written nothing, so the others stand.
                    results.append(refusal)
                else:
                    record["committed"] = True
                    _raise_events(connection, run)
                    saved += _rows(run, run.unsaved | {path: record})
                    results.append(record)
    _SAVE_STEPS(connection, saved)
    return results


def _stored(connection: Connection, batch: list[_Writing]) -> dict[tuple[int, str], StepRecord]:
    found: dict[tuple[int, str], StepRecord] = {}
    for nested in {"." in one.path for one in batch}:
        wanted = {"seqs": [one.run.seq for one in batch], "paths": {one.path for one in batch}}
        rows = connection.execute(_STEPS, wanted | {"nested": nested})
        found |= {(seq, path): progress.read(record) for seq, path, record in rows}
    return found


def _is_committed(record: StepRecord) -> bool:
    return record["status"] == "succeeded" and "committed" in record


def _commit(connection: Connection, batch: list[_Checkpoint]) -> list[Verdict | Exception | None]:
    now = time.time()
    ending = [one.run for one in batch if one.run.gated and isinstance(one.then, Ending)]
    lanes.lock(connection, [(run.plan.id, run.plan.target_id) for run in ending])
    parkings = [one.then for one in batch if isinstance(one.then, Parking)]
    awaited_events.lock_keys(connection, [parking.wait_key for parking in parkings if parking.wait_key])
    held = {row[0]: row for row in connection.execute(_HELD, {"seqs": [one.run.seq for one in batch]}).all()}
    results: list[Verdict | Exception | None] = []
    saved, progressed, parked, ended = [], [], [], []
    for one in batch:
        run, row = one.run, held.get(one.run.seq)
        if row is None or row[1] != run.epoch:
            results.append(Lost())
            continue
        stop = Verdict("cancelled", *row[3:]) if row[2] else None
        results.append(stop)
        saved += one.steps
        if run.events:
            _raise_events(connection, run)
        if isinstance(one.then, Ending):
            one.then.verdict = stop or one.then.verdict
            ended.append(one.then)
        elif one.then and not stop:
            parked.append((run, one.then))
        elif run.recoveries or run.plan.target.timeout:
            progressed.append({"key": run.seq, "spent": run.time_spent(), "recoveries": one.recoveries})
    _SAVE_STEPS(connection, saved)
    _PROGRESS(connection, progressed)
    _park(connection, parked, now)
    endings.end(connection, ended, now)
    return results


def _park(connection: Connection, parked: list[tuple[Run, Parking]], now: float) -> None:
    keys = {parking.wait_key for _, parking in parked if parking.wait_key}
    heard = awaited_events.times(connection, keys, min(run.fire.at for run, _ in parked)) if keys else {}
    rows = []
    for run, parking in parked:
        news = sum(at > run.fire.at for at in heard.get(parking.wait_key or "", ())) > parking.seen
        queue, wake_at = queues.under_way(run.plan.id), now if news else parking.until
        rows.append(
            {
                "key": run.seq,
                **parking._asdict(),
                "queue": queue,
                "wake_at": wake_at,
                "spent": run.time_spent(),
            }
        )
        outbox.due(connection, queue, wake_at)
    _PARK(connection, rows)
    for _, parking in parked:
        if parking.along:
            parking.along(connection)
