"""A table as CSV that a spreadsheet opens safely, and that imports back unchanged."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

from fastapi.responses import StreamingResponse

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.tables import finding
from firelane_api.operations.tables.attachments import saved_as
from firelane_api.operations.tables.directory import Directory, directories
from firelane_api.operations.tables.importing.sheet import id_heading
from firelane_api.operations.tables.querying import text_of
from firelane_api.operations.tables.scanning import pages
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Record
from firelane_contracts.fields.spellings import escaped


async def export(context: Context, caller: Caller, name: str) -> StreamingResponse:
    table = await context.store.read(finding.to_read, caller, name)
    known = await directories(context, caller, table.definition.fields)

    async def chunks() -> AsyncIterator[bytes]:
        yield header(table.definition)
        async for page in pages(context, table):
            yield lines(page, known)

    return StreamingResponse(chunks(), headers=saved_as(f"{name}.csv"), media_type="text/csv")


def header(table: Table) -> bytes:
    # Excel reads a file without the mark in its machine's code page.
    return "\ufeff".encode() + _encoded([map(escaped, [id_heading(table), *table.fields])])


def lines(records: Iterable[Record], known: Mapping[str, Directory]) -> bytes:
    return _encoded(
        [r.id, *(_cell(value, known.get(name)) for name, value in r.fields.items())] for r in records
    )


def _cell(value: Any, directory: Directory | None) -> str:
    text = directory.cell(value) if directory else text_of(value, {})
    return escaped(text) if isinstance(value, str | list) else text


def _encoded(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    # Quotes keep the spaces at the start of a text.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
