"""Going through a whole table without holding a transaction, or the event loop, for long."""

from collections.abc import AsyncIterator

from firelane_api.context import Context
from firelane_contracts.fields.records import Record
from firelane_store.records import reading
from firelane_store.records.shapes import StoredTable


async def pages(
    context: Context,
    table: StoredTable,
    after: str | None = None,
    size: int = reading.PAGE,
    backwards: bool = False,
) -> AsyncIterator[list[Record]]:
    while page := await context.store.read(reading.scan, table, after, size, backwards=backwards):
        yield page
        if len(page) < size:
            return
        after = page[-1].id
