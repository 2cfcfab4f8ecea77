"""A page of a table's records."""

import heapq
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Unacceptable, unacceptable
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.tables import finding, showing
from firelane_api.operations.tables.querying import Key, Query, Selection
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
    leading = heapq.nlargest if descending else heapq.nsmallest

    def best_of_a_page(connection: Connection, after: int | None) -> tuple[dict[Key, Record], int | None]:
        page = reading.skim(connection, table, after, size, in_order and descending)
        names = showing.names(connection, caller, table, page.values) if selection.needs_names else {}
        numbers = selection.matching(page, names)
        keyed = dict(zip(selection.keys(page, numbers, names), numbers, strict=True))
        chosen = {
            key: best.get(key) or page.record(keyed[key])
            for key in leading(wanted, [*best, *_following(keyed, last, descending)])
        }
        return chosen, page.seqs[-1] if len(page.seqs) == size else None

    best: dict[Key, Record] = {}
    while True:
        best, after = await context.store.read(best_of_a_page, after)
        if after is None or (in_order and len(best) == wanted):
            break
    records = list(best.values())[: window.limit]
    cursor = urlsafe_b64encode(jsontext.dumps(list(best)[-2])).decode() if len(best) == wanted else None
    return {"items": await context.store.read(showing.shown, caller, table, records), "next_cursor": cursor}


def _key_in(cursor: str | None) -> Key | None:
    if cursor is None:
        return None
    try:
        empty, rank, seq = jsontext.loads(urlsafe_b64decode(cursor))
    except (ValueError, TypeError):
        raise _foreign_cursor() from None
    if type(seq) is not int or not 0 <= seq < 2**63:
        raise _foreign_cursor()
    return empty, rank, seq


def _following(keys: Iterable[Key], last: Key | None, descending: bool) -> Iterable[Key]:
    try:
        return keys if last is None else [key for key in keys if (key < last if descending else key > last)]
    except TypeError:
        raise _foreign_cursor() from None


def _foreign_cursor() -> Unacceptable:
    return unacceptable("cursor", "this is not a next_cursor of this list")
