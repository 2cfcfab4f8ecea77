"""Where a rerun starts, so that it does not do again what an earlier attempt has already done."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, select

from firelane_api.operations.replaying.attempts import Attempt
from firelane_contracts import progress
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.progress import StepRecord
from firelane_platform.database.sql import among
from firelane_store import plans, step_records
from firelane_store.schema.runs import steps


def in_doubt(connection: Connection, stopped: Collection[Attempt]) -> set[int]:
    """The seq of each whose last step may have had its effect."""
    # A cancelled run has no error, and a long one is cut. The steps have theirs whole.
    untold = [one.seq for one in stopped if one.status == "cancelled" or (one.error or "").endswith("…")]
    found = {one.seq for one in stopped if progress.UNKNOWN in (one.error or "")}
    query = select(steps.c.run_seq, steps.c.record).where(among(steps.c.run_seq, untold))
    for seq, data in connection.execute(query) if untold else ():
        if progress.UNKNOWN.encode() in data and progress.UNKNOWN in progress.read(data).get("error", ""):
            found.add(seq)
    return found


def can_go_on(
    connection: Connection, sources: Collection[Attempt], versions: dict[str, int]
) -> dict[int, bool]:
    """By seq, for each that stopped after an effect: whether these `versions` can go on from there."""
    stopped = [one for one in sources if one.is_half_done and one.definition_id in versions]
    stored = step_records.top_level(connection, [one.seq for one in stopped])
    records = {
        one.seq: {int(path): progress.read(record) for path, record in stored[one.seq].items()}
        for one in stopped
    }
    pairs = {
        one.seq: ((one.definition_id, one.version), (one.definition_id, versions[one.definition_id]))
        for one in stopped
        if any("effect" in record for record in records[one.seq].values())
    }
    found = plans.load(connection, {version for pair in pairs.values() for version in pair})
    return {
        seq: then == now or _done(found[then].steps, records[seq]) == _done(found[now].steps, records[seq])
        for seq, (then, now) in pairs.items()
    }


def _done(taken: list[Step], records: dict[int, StepRecord]) -> Any:
    """Of a loop that was left half done only the layout counts, since the repair is likely to be in it."""
    finished = sum(record["status"] == "succeeded" for record in records.values())
    begun = finished + ("effect" in records.get(finished, ()))
    layout = [(place, step.kind, step.id) for place, step in walk(taken[:begun])]
    return [step.written() for step in taken[:finished]], layout
