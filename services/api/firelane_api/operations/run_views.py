"""Runs as the API shows them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, cast

from sqlalchemy import Connection, Row, func, select
from typing_extensions import TypedDict

from firelane_api.operations.forms import Time, time_of
from firelane_contracts import jsontext, progress
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.moments import rfc3339
from firelane_contracts.progress import StepStatus
from firelane_contracts.statuses import RunStatus
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.runs import runs, steps
from firelane_store.sequence import seq_at

_AS_STORED = (
    *("id", "version", "status", "reason", "detail", "error", "blocked_by"),
    *("trigger", "started_by", "count", "rerun_of", "stopping"),
)
_TIMES = ("slot", "accepted_at", "started_at", "ended_at", "wake_at")
_PROJECT = select(definitions.c.project).where(definitions.c.id == runs.c.definition_id).scalar_subquery()
RUNS = select(*runs.c[*_AS_STORED, *_TIMES, "seq", "definition_id"], _PROJECT.label("project"))

_LISTED_STEPS = 5000
_LISTED_BYTES = 8 * 2**20


class Step(TypedDict):
    path: str
    id: str | None
    kind: str
    status: StepStatus
    attempts: int
    started_at: Time | None
    duration: float | None
    until: Time | None
    error: str | None
    log: list[str]
    kept: NotRequired[bool]
    """True when a rerun took it over from an earlier run, and did not repeat it."""
    output: NotRequired[Any]


class Run(TypedDict):
    id: str
    automation: str | None
    workflow: str | None
    project: str
    version: int
    status: RunStatus
    reason: str | None
    detail: str | None
    error: str | None
    blocked_by: str | None
    stopping: bool
    trigger: TriggerKind
    started_by: str | None
    slot: Time | None
    count: int | None
    rerun_of: str | None
    accepted_at: Time
    recorded_at: Time
    started_at: Time | None
    ended_at: Time | None
    wake_at: Time | None
    duration: float | None
    steps: list[Step] | None


Rows = Sequence[Row[*tuple[Any, ...]]]


def in_full(connection: Connection, row: Row[*tuple[Any, ...]]) -> Run:
    found = connection.execute(select(steps.c.path, steps.c.record).where(steps.c.run_seq == row.seq))
    taken = [step_of(path, jsontext.loads(record, ours=True), with_output=True) for path, record in found]
    return _run(row, _names(connection, [row]), taken)


def in_brief(connection: Connection, rows: Rows, *, with_steps: bool) -> list[Run]:
    """Steps come without outputs. Runs whose steps would make the page too heavy have null instead."""
    seqs = _affordable(connection, [row.seq for row in rows]) if with_steps else []
    taken: dict[int, list[Step]] = {seq: [] for seq in seqs}
    records = select(steps.c.run_seq, steps.c.path, steps.c.record).where(among(steps.c.run_seq, seqs))
    for seq, path, record in connection.execute(records):
        taken[seq].append(step_of(path, json.loads(record), with_output=False))
    names = _names(connection, rows)
    return [_run(row, names, taken.get(row.seq)) for row in rows]


def _affordable(connection: Connection, seqs: list[int]) -> list[int]:
    sizes = select(steps.c.run_seq, func.length(steps.c.record)).where(among(steps.c.run_seq, seqs))
    found = connection.execute(sizes.order_by(steps.c.run_seq.desc()).limit(_LISTED_STEPS)).all()
    # The limit may have cut the oldest run that it reached short.
    floor = found[-1][0] if len(found) == _LISTED_STEPS else 0
    weights: defaultdict[int, int] = defaultdict(int)
    for seq, size in found:
        weights[seq] += size
    chosen, room = [], _LISTED_BYTES
    for seq in seqs:
        if seq > floor and weights[seq] <= room:
            chosen.append(seq)
            room -= weights[seq]
    return chosen


def _names(connection: Connection, rows: Rows) -> dict[tuple[str, int], tuple[str | None, str | None]]:
    """The automation and workflow of each version, as they were called when it ran."""
    wanted = {(row.definition_id, row.version) for row in rows}
    query = select(versions.c.definition_id, versions.c.version, versions.c.content).where(
        among(versions.c.definition_id, {id for id, _ in wanted}),
        among(versions.c.version, {version for _, version in wanted}),
    )
    names = {}
    for id, version, content in connection.execute(query):
        if (id, version) in wanted:
            plan = json.loads(content)
            automation = plan.get("automation")
            names[id, version] = (
                (plan["name"], automation.get("workflow")) if automation else (None, plan["name"])
            )
    return names


def _run(row: Row[*tuple[Any, ...]], names: dict[Any, Any], taken: list[Step] | None) -> Run:
    stored = row._asdict()
    run: Any = {name: stored[name] for name in _AS_STORED} | {name: time_of(stored[name]) for name in _TIMES}
    run["automation"], run["workflow"] = names.get((row.definition_id, row.version), (None, None))
    run["project"] = row.project
    run["recorded_at"] = rfc3339(row.seq / seq_at(1))
    run["duration"] = round(row.ended_at - row.started_at, 6) if row.ended_at and row.started_at else None
    run["steps"] = taken and sorted(taken, key=lambda step: progress.order(step["path"]))
    if row.ended_at:
        close_unfinished(taken or ())
    return cast(Run, run)


def close_unfinished(taken: Iterable[Step]) -> None:
    """A run that is stopped while it waits is ended without a runner, so its step is never closed."""
    for step in taken:
        if step["status"] in ("waiting", "running"):
            step.update({"status": "cancelled", "until": None})


def step_of(path: str, record: dict[str, Any], *, with_output: bool) -> Step:
    started_at, until = (
        time_of(float(record[key])) if record.get(key) else None for key in ("started_at", "until")
    )
    step: Step = {
        "path": path,
        "id": record.get("id"),
        "kind": record["kind"],
        "status": record["status"],
        "attempts": record.get("attempts", 0),
        "started_at": started_at,
        "duration": record.get("duration"),
        "until": until,
        "error": record.get("error"),
        "log": record.get("log", []),
    }
    if record.get("kept"):
        step["kept"] = True
    if with_output:
        step["output"] = record.get("output")
    return step
