"""A page of a table's records."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from operator import itemgetter
from typing import Any

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Unacceptable, unacceptable
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.tables import finding, showing
from firelane_api.operations.tables.querying import Query, Selection
from firelane_api.operations.tables.scanning import pages
from firelane_api.operations.tables.showing import ShownRecord
from firelane_contracts import jsontext
from firelane_contracts.fields.records import Record
from firelane_store.records import reading


async def listed(
    context: Context, caller: Caller, name: str, window: Window, query: Query
) -> Page[ShownRecord]:
    """Sorting reads the whole table, and keeps no more of it than a page."""
    table = await context.store.read(finding.to_read, caller, name)
    selection, last = Selection(table.definition, query), _key_in(window.cursor)
    in_order, descending, wanted = selection.sorted_by is None, selection.descending, window.limit + 1
    after = last[-1] if last and in_order else None
    size = wanted if in_order and selection.keeps_all else reading.PAGE
    best: list[tuple[list[Any], Record]] = []
    async for page in pages(context, table, after, size, backwards=in_order and descending):
        names = await context.store.read(showing.names, caller, table, page) if selection.needs_names else {}
        keyed = (
            (selection.key(record, names), record) for record in page if selection.matches(record, names)
        )
        best += (pair for pair in keyed if last is None or _follows(pair[0], last, descending))
        best = sorted(best, key=itemgetter(0), reverse=descending)[:wanted]
        if in_order and len(best) == wanted:
            break
    records = [record for _, record in best[: window.limit]]
    cursor = urlsafe_b64encode(jsontext.dumps(best[-2][0])).decode() if len(best) == wanted else None
    return {"items": await context.store.read(showing.shown, caller, table, records), "next_cursor": cursor}


def _key_in(cursor: str | None) -> list[Any] | None:
    if cursor is None:
        return None
    try:
        empty, rank, id = jsontext.loads(urlsafe_b64decode(cursor))
    except (ValueError, TypeError):
        raise _foreign_cursor() from None
    return [empty, rank, str(id)]


def _follows(key: list[Any], last: list[Any], descending: bool) -> bool:
    try:
        return key < last if descending else key > last
    except TypeError:
        raise _foreign_cursor() from None


def _foreign_cursor() -> Unacceptable:
    return unacceptable("cursor", "this is not a next_cursor of this list")
