"""Reading back what earlier turns of a run recorded."""

from sqlalchemy import Connection, select, true

from firelane_contracts import progress
from firelane_contracts.definitions.steps import MAX_STEPS, Step
from firelane_contracts.progress import StepRecord
from firelane_platform.database.sql import among
from firelane_store.schema.runs import runs, steps
from firelane_store.step_records import top_level

Records = dict[str, StepRecord]


def of_item(connection: Connection, seq: int, paths: list[str]) -> Records:
    rows = connection.execute(
        select(steps).where(steps.c.run_seq == seq, steps.c.nested == true(), among(steps.c.path, paths))
    )
    return {row.path: progress.read(row.record) for row in rows}


def inherited(connection: Connection, original: str, now_steps: list[Step]) -> Records:
    """What a rerun keeps of `original`: the steps and parts that are done, and a failed loop's progress.

    A step with an id is found wherever the current definition has moved it; one without, by its place.
    """
    seq = connection.scalar(select(runs.c.seq).where(runs.c.id == original))
    if seq is None:
        return {}
    by_id = {step.id: str(number) for number, step in enumerate(now_steps) if step.id}
    kept: Records = {}
    for path, data in top_level(connection, [seq]).get(seq, {}).items():
        record = progress.read(data)
        place = by_id.get(record["id"] or "", path)
        if int(place) < len(now_steps) and now_steps[int(place)].kind == record["kind"]:
            kept |= _kept(connection, seq, path, place, record)
    return kept


def _kept(connection: Connection, seq: int, old_path: str, path: str, record: StepRecord) -> Records:
    if record["status"] == "succeeded":
        record["kept"] = True
        return {path: record}
    if record["kind"] != "for_each":
        parts = _parts(connection, seq, old_path).items()
        return {path + at.removeprefix(old_path): one for at, one in parts if _is_finished(one)}
    if "output" not in record:
        return {}
    record["status"] = "running"
    record.pop("error", None)
    kept, item = {path: record}, record["output"]["count"]
    inside = of_item(connection, seq, [f"{old_path}.{item}.{number}" for number in range(MAX_STEPS)])
    for inner_path, inner in inside.items():
        kept |= _kept(connection, seq, inner_path, path + inner_path.removeprefix(old_path), inner)
    return kept


def _is_finished(part: StepRecord) -> bool:
    """A tool's failure is a result: the model is told of it, and the call may have had its effect."""
    return part["status"] == "succeeded" or (part["kind"], part["status"]) == ("tool", "failed")


def _parts(connection: Connection, seq: int, path: str) -> Records:
    inside = steps.c.run_seq == seq, steps.c.nested == true(), steps.c.path.startswith(f"{path}.0.")
    return {row.path: progress.read(row.record) for row in connection.execute(select(steps).where(*inside))}
