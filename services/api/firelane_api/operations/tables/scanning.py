"""Going through a whole table without holding a transaction, or the event loop, for long."""

from collections.abc import AsyncIterator

from firelane_api.context import Context
from firelane_contracts.fields.records import Record
from firelane_store.records import reading
from firelane_store.records.shapes import StoredTable


async def pages(
    context: Context, table: StoredTable, size: int = reading.PAGE
) -> AsyncIterator[list[Record]]:
    after: str | None = None
    while page := await context.store.read(reading.scan, table, after, size):
        yield page
        if len(page) < size:
            return
        after = page[-1].id
