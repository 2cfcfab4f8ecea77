"""One automation over time: its outcomes, and who changed it."""

import time
from collections import Counter
from typing import Any, Literal, get_args

from sqlalchemy import Connection, bindparam, func, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import defined, health
from firelane_api.operations.differences import Difference, differences
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts import jsontext
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import RunStatus
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import versions
from firelane_store.schema.organization import audit
from firelane_store.schema.runs import runs
from firelane_store.sequence import seq_at

Period = Literal["day", "hour"]

_SPANS: dict[Period, tuple[int, int]] = {"day": (86400, 30), "hour": (3600, 48)}
_OTHERS = [status for status in get_args(RunStatus) if status != "succeeded"]
_MOST_DIFFERENCES = 50
_COUNT = select(func.count()).where(
    runs.c.definition_id == bindparam("id"), runs.c.seq >= bindparam("low"), runs.c.seq < bindparam("high")
)
# Successes are what is left of the total, so that only indexes are read.
_COUNTS = select(
    _COUNT.scalar_subquery(), *(_COUNT.where(*health.having(status)).scalar_subquery() for status in _OTHERS)
)


class Bucket(TypedDict):
    start: Time
    counts: dict[RunStatus, int]


class Outcomes(TypedDict):
    by: Period
    buckets: list[Bucket]
    runs: int
    success_rate: float | None


class Changed(TypedDict):
    at: Time
    actor: str
    action: str
    detail: Any
    differences: list[Difference]
    """From the version before, when this made a new one."""


async def outcomes(context: Context, caller: Caller, name: str, by: Period) -> Outcomes:
    seconds, number = _SPANS[by]
    first = (int(time.time()) // seconds - number + 1) * seconds

    def read(connection: Connection) -> list[Bucket]:
        id = defined.find_for(connection, caller, "automation", name).id
        starts = range(first, first + number * seconds, seconds)
        return [_bucket(connection, id, start, start + seconds) for start in starts]

    buckets = await context.store.read(read)
    total = sum((Counter(bucket["counts"]) for bucket in buckets), Counter[RunStatus]())
    return {"by": by, "buckets": buckets, "runs": total.total(), "success_rate": health.success_rate(total)}


async def changes(context: Context, caller: Caller, name: str, window: Window) -> Page[Changed]:
    def read(connection: Connection) -> Page[Changed]:
        found = defined.find_for(connection, caller, "automation", name)
        # An earlier automation may have had the name.
        query = select(audit).where(
            audit.c.name == name, audit.c.kind == "automation", audit.c.at >= found.created_at
        )
        rows, cursor = window.newest_first(connection, query, audit.c.seq)
        details = [jsontext.loads(row.detail or b"{}") or {} for row in rows]
        edits = _edits(connection, found.id, {one["version"] for one in details if "version" in one})
        items: list[Changed] = [
            {
                "at": rfc3339(row.at),
                "actor": row.actor,
                "action": row.action,
                "detail": detail,
                "differences": edits.get(detail.get("version", 0), []),
            }
            for row, detail in zip(rows, details, strict=True)
        ]
        return {"items": items, "next_cursor": cursor}

    return await context.store.read(read)


def _bucket(connection: Connection, id: str, start: int, end: int) -> Bucket:
    total, *others = connection.execute(_COUNTS, {"id": id, "low": seq_at(start), "high": seq_at(end)}).one()
    counts = {"succeeded": total - sum(others), **dict(zip(_OTHERS, others, strict=True))}
    found: Any = {status: count for status, count in counts.items() if count}
    return {"start": rfc3339(start), "counts": found}


def _edits(connection: Connection, id: str, wanted: set[int]) -> dict[int, list[Difference]]:
    query = select(versions.c.version, versions.c.content).where(
        versions.c.definition_id == id, among(versions.c.version, wanted | {one - 1 for one in wanted})
    )
    written = {
        number: defined.written("automation", content) for number, content in connection.execute(query)
    }
    return {
        number: differences(written[number - 1], written[number])[:_MOST_DIFFERENCES]
        for number in wanted
        if {number, number - 1} <= written.keys()
    }
