"""Reporting a rebuild, and looking at rebuilds and imports."""

import time
from typing import Any, Literal, NotRequired, Self, cast

from pydantic import Field, model_validator
from sqlalchemy import Connection, Row, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.tables import finding
from firelane_contracts import ids, jsontext
from firelane_contracts.model import Model, Text
from firelane_contracts.moments import rfc3339
from firelane_store.records import rebuilding, writing
from firelane_store.schema.records import rebuilds


class Report(Model):
    id: Text | None = Field(None, min_length=1, max_length=200)
    """Names this rebuild, so that reporting it again changes nothing."""
    status: Literal["finished", "failed"] = "finished"
    error: str | None = None
    rows: int | None = Field(None, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _is_one_outcome(self) -> Self:
        if self.error and self.status == "finished" and "status" in self.model_fields_set:
            raise ValueError("a finished rebuild has no error")
        return self


class BadRow(TypedDict):
    line: int
    message: str


class ShownRebuild(TypedDict):
    """All from `stage` on is there for an import alone."""

    id: str
    status: rebuilding.Status
    author: str
    at: Time
    error: NotRequired[str | None]
    rows: NotRequired[int | None]
    stage: NotRequired[str]
    percent: NotRequired[int]
    line: NotRequired[int]
    """The last line of the file that was written."""
    created: NotRequired[int]
    updated: NotRequired[int]
    unchanged: NotRequired[int]
    deleted: NotRequired[int]
    bad: NotRequired[int]
    bad_rows: NotRequired[list[BadRow]]
    """The first hundred."""
    notes: NotRequired[list[str]]


async def report(context: Context, caller: Caller, name: str, given: Report) -> ShownRebuild:
    id = jsontext.printable(given.id or ids.fresh())
    error = given.error or ("No cause was given." if given.status == "failed" else None)
    detail = {"error": error and jsontext.printable(error), "rows": given.rows}

    def write(connection: Connection) -> None:
        table = finding.to_edit(connection, caller, name)
        writing.take_turn(connection)
        if (known := rebuilding.find(connection, table, rebuilds.c.id == id)) is None:
            rebuilding.begin(connection, table, id, caller.name)
            rebuilding.end(connection, table, id, caller.name, detail)
        elif known.status != ("failed" if error else "finished"):
            raise Conflict(
                f"The rebuild {id!r} is already known as {known.status}. Give each attempt its own id."
            )

    await context.tables.write(write)
    return await shown(context, caller, name, id)


async def shown(context: Context, caller: Caller, name: str, id: str) -> ShownRebuild:
    row = await context.store.read(
        lambda c: rebuilding.find(c, finding.to_read(c, caller, name), rebuilds.c.id == id)
    )
    if row is None:
        raise NotFound("rebuild", id)
    return _shown(row)


async def listed(context: Context, caller: Caller, name: str, window: Window) -> Page[ShownRebuild]:
    def read(connection: Connection) -> Page[ShownRebuild]:
        query = select(rebuilds).where(rebuilds.c.table_id == finding.to_read(connection, caller, name).id)
        rows, cursor = window.newest_first(connection, query, rebuilds.c.seq)
        return {"items": list(map(_shown, rows)), "next_cursor": cursor}

    return await context.store.read(read)


def _shown(row: Row[*tuple[Any, ...]]) -> ShownRebuild:
    view = {"id": row.id, "status": row.status, "author": row.author, "at": rfc3339(row.updated_at)}
    view |= jsontext.loads(row.detail)
    if row.status == "running" and row.updated_at < time.time() - rebuilding.SILENCE_SECONDS:
        view |= {"status": "failed", "error": rebuilding.INTERRUPTED}
    return cast(ShownRebuild, view)
