"""One record at a time."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound, unacceptable
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.tables import finding, showing
from firelane_api.operations.tables.showing import ShownRecord
from firelane_contracts.fields.records import Author, BadValue, Edit, NoRecord, Record, Refusal, Values
from firelane_contracts.model import Model
from firelane_contracts.moments import rfc3339
from firelane_platform import tracing
from firelane_platform.database import T
from firelane_store.records import log, reading, writing
from firelane_store.records.shapes import StoredTable

UNLINKED_AT_ONCE = 200


class NewRecord(Model):
    fields: dict[str, Any]


class RecordEdit(Model):
    fields: dict[str, Any] = {}
    """Those left out stay as they are. Null empties one."""
    increase: dict[str, Any] = {}
    decrease: dict[str, Any] = {}
    never_below_zero: bool = False

    def edit(self) -> Edit:
        return Edit(self.fields, self.increase, self.decrease, never_below_zero=self.never_below_zero)


class FieldChange(TypedDict):
    field: str
    before: Any
    after: Any


class HistoryEntry(TypedDict):
    at: Time
    kind: str
    """created, updated, deleted, locked or unlocked."""
    author: str
    run_id: str | None
    changes: list[FieldChange]
    names: dict[str, str]


async def get(context: Context, caller: Caller, name: str, id: str) -> ShownRecord:
    def read(connection: Connection) -> ShownRecord:
        table = finding.to_read(connection, caller, name)
        if not (found := reading.get_many(connection, table, [id])):
            raise NotFound("record", id)
        return showing.shown(connection, caller, table, [found[id]])[0]

    return await context.store.read(read)


async def create(context: Context, caller: Caller, name: str, fields: Values) -> ShownRecord:
    return await _changed(context, caller, name, "", lambda c, t, by: writing.create(c, t, [fields], by)[0])


async def update(context: Context, caller: Caller, name: str, id: str, edit: Edit) -> ShownRecord:
    return await _changed(context, caller, name, id, lambda c, t, by: writing.update(c, t, {id: edit}, by)[0])


async def set_lock(context: Context, caller: Caller, name: str, id: str, locked: bool) -> ShownRecord:
    return await _changed(context, caller, name, id, lambda c, t, by: writing.set_lock(c, t, id, locked, by))


async def delete(context: Context, caller: Caller, name: str, id: str) -> ShownRecord:
    # Any number of records may link to it.
    while await _write(
        context, caller, name, id, lambda c, t, by: writing.unlink(c, t, [id], by, UNLINKED_AT_ONCE)
    ):
        pass
    return await _changed(context, caller, name, id, lambda c, t, by: writing.delete(c, t, [id], by)[0])


async def history(context: Context, caller: Caller, name: str, id: str, window: Window) -> Page[HistoryEntry]:
    """Newest first. A deleted record still has one."""

    def read(connection: Connection) -> Page[HistoryEntry]:
        table = finding.to_read(connection, caller, name)
        entries = log.history(connection, table, id, window.number(), window.limit + 1)
        if not (entries or window.cursor or reading.get_many(connection, table, [id])):
            raise NotFound("record", id)
        page = entries[: window.limit]
        sides = [side.fields for entry in page for side in (entry.before, entry.after) if side]
        names = showing.names(connection, caller, table, sides)
        cursor = str(page[-1].seq) if len(entries) > len(page) else None
        return {"items": [_entry(entry, names) for entry in page], "next_cursor": cursor}

    return await context.store.read(read)


def _entry(entry: log.Entry, names: dict[str, str]) -> HistoryEntry:
    before, after = (side.fields if side else {} for side in (entry.before, entry.after))
    values = (side.get(name) for name in entry.changed for side in (before, after))
    ids = (item for value in values if isinstance(value, list) for item in value if isinstance(item, str))
    return {
        "at": rfc3339(entry.at),
        "kind": entry.kind,
        "author": entry.author.name,
        "run_id": entry.author.run,
        "changes": [
            {"field": name, "before": before.get(name), "after": after.get(name)} for name in entry.changed
        ],
        "names": {id: names[id] for id in ids},
    }


async def _changed(
    context: Context,
    caller: Caller,
    name: str,
    id: str,
    work: Callable[[Connection, StoredTable, Author], Record],
) -> ShownRecord:
    def shown(connection: Connection, table: StoredTable, author: Author) -> ShownRecord:
        return showing.shown(connection, caller, table, [work(connection, table, author)])[0]

    return await _write(context, caller, name, id, shown)


async def _write(
    context: Context, caller: Caller, name: str, id: str, work: Callable[[Connection, StoredTable, Author], T]
) -> T:
    author = Author(caller.name, traceparent=tracing.asked_by.get())
    try:
        return await context.tables.write(lambda c: work(c, finding.to_edit(c, caller, name), author))
    except BadValue as error:
        raise unacceptable("fields", str(error)) from None
    except NoRecord:
        raise NotFound("record", id) from None
    except Refusal as error:
        raise Conflict(f"{error}.") from None
