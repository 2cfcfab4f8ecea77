"""Reading back what earlier turns of a run recorded."""

from collections import defaultdict

from sqlalchemy import Connection, func, select

from firelane_contracts import progress
from firelane_contracts.definitions.steps import Step
from firelane_contracts.progress import StepRecord
from firelane_platform.database.sql import among
from firelane_store.schema.runs import runs, steps

Records = dict[str, StepRecord]

_TOP_LEVEL = select(steps).where(among(steps.c.run_seq, "seqs"), ~steps.c.path.contains("."))


def top_level(connection: Connection, seqs: list[int]) -> dict[int, dict[str, bytes]]:
    """By run. A loop's record says how many items are done, so theirs need not be read."""
    found: dict[int, dict[str, bytes]] = defaultdict(dict)
    if seqs:
        for seq, path, record in connection.execute(_TOP_LEVEL, {"seqs": seqs}):
            found[seq][path] = record
    return found


def of_item(connection: Connection, seq: int, paths: list[str]) -> Records:
    rows = connection.execute(select(steps).where(steps.c.run_seq == seq, among(steps.c.path, paths)))
    return {row.path: progress.read(row.record) for row in rows}


def inherited(connection: Connection, original: str, now_steps: list[Step]) -> Records:
    """What a rerun keeps of `original`: the steps that succeeded, and how far a failed loop had come.

    A step with an id is found wherever the current definition has moved it; one without, by its place.
    """
    query = select(steps.c.path, steps.c.record).join(runs, runs.c.seq == steps.c.run_seq)
    rows = connection.execute(query.where(runs.c.id == original).order_by(func.length(steps.c.path)))
    by_id = {step.id: str(number) for number, step in enumerate(now_steps) if step.id}
    moved: dict[str, str] = {}
    kept: Records = {}
    for path, data in rows:
        record = progress.read(data)
        top, dot, rest = path.partition(".")
        if not dot:
            moved[top] = by_id.get(record["id"] or "", top)
        if record["kind"] == "for_each" and record["status"] not in ("succeeded", "skipped"):
            record["status"] = "running"
            record.pop("error", None)
        elif record["status"] != "succeeded":
            continue
        kept[moved.get(top, top) + dot + rest] = record
    return kept
