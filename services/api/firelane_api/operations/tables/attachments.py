"""The files of a record."""

import re
from mimetypes import guess_type
from urllib.parse import quote

from fastapi import Response

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound, TooLarge
from firelane_api.operations.tables import finding, records
from firelane_api.operations.tables.showing import ShownRecord
from firelane_contracts import jsontext
from firelane_contracts.fields.records import Edit
from firelane_contracts.fields.values import File
from firelane_platform.blobs import BlobMissing

MOST_BYTES = 25 * 2**20
_OPAQUE = "application/octet-stream"


async def upload(
    context: Context, caller: Caller, name: str, id: str, field: str, filename: str, data: bytes
) -> ShownRecord:
    """A blob that ends up on no record is swept like any other that nothing refers to."""
    await context.store.read(finding.to_edit, caller, name)
    if len(data) > MOST_BYTES:
        raise TooLarge(f"A file may have at most {MOST_BYTES >> 20} MB.")
    filename = jsontext.printable(re.split(r"[/\\]", filename)[-1], 255) or "file"
    file = File(await context.parts.blobs.put(data), filename, guess_type(filename)[0] or _OPAQUE, len(data))
    return await records.update(context, caller, name, id, Edit(add={field: [file]}))


async def download(context: Context, caller: Caller, name: str, id: str, file_id: str) -> Response:
    values = (await records.get(context, caller, name, id))["fields"].values()
    files = (item for value in values if isinstance(value, list) for item in value if isinstance(item, dict))
    try:
        file = next(file for file in files if file["id"] == file_id)
        data = await context.parts.blobs.get(file_id)
    except (StopIteration, BlobMissing):
        raise NotFound("attachment", file_id) from None
    return Response(data, headers=saved_as(file["filename"]), media_type=_OPAQUE)


def saved_as(filename: str) -> dict[str, str]:
    """Headers with which a browser saves the body, and never shows or runs it."""
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='', errors='replace')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
