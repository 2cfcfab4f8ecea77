"""Attachments and imports."""

from collections.abc import AsyncIterator

from fastapi import Response
from starlette.datastructures import UploadFile

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused
from firelane_api.operations.forms import parsed
from firelane_api.operations.tables import attachments, finding, rebuilds, records
from firelane_api.operations.tables.importing import starting
from firelane_api.operations.tables.importing.options import ImportOptions
from firelane_api.web.arguments import MB
from firelane_contracts.fields.records import Edit

router = pages(most_bytes=starting.MOST_BYTES + MB)


@router.post("/tables/{name}/records/{id}/attachments")
async def attach(visit: TheVisit, name: str, id: str) -> Response:
    file = _upload(visit)
    data = await file.read(attachments.MOST_BYTES + 1)
    await attachments.upload(
        visit.context, visit.caller, name, id, visit.text("field"), file.filename or "", data
    )
    return visit.back(f"Attached {file.filename}.")


@router.get("/tables/{name}/records/{id}/attachments/{file}")
async def download(visit: TheVisit, name: str, id: str, file: str) -> Response:
    return await attachments.download(visit.context, visit.caller, name, id, file)


@router.post("/tables/{name}/records/{id}/attachments/{file}/remove")
async def detach(visit: TheVisit, name: str, id: str, file: str) -> Response:
    await records.update(visit.context, visit.caller, name, id, Edit(remove={visit.text("field"): [file]}))
    return visit.back("Removed the file.")


@router.get("/tables/{name}/import")
async def choose_file(visit: TheVisit, name: str) -> Response:
    await visit.context.store.read(finding.to_edit, visit.caller, name)
    return await visit.show(
        "tables/import.html", table=await finding.shown(visit.context, visit.caller, name)
    )


@router.post("/tables/{name}/import")
async def import_file(visit: TheVisit, name: str) -> Response:
    given = {key: text for key in ImportOptions.model_fields if (text := visit.text(key))}
    options = parsed(ImportOptions, given | {"wait": False, "dry_run": False})
    job = await starting.start(visit.context, visit.caller, name, _chunks(_upload(visit)), options)
    return visit.redirect(f"/tables/{name}/rebuilds/{job['id']}")


@router.get("/tables/{name}/rebuilds/{id}")
async def follow_import(visit: TheVisit, name: str, id: str) -> Response:
    job = await rebuilds.shown(visit.context, visit.caller, name, id)
    return await visit.show("tables/progress.html", name=name, job=job)


def _upload(visit: Visit) -> UploadFile:
    file = visit.form.get("file")
    if not (isinstance(file, UploadFile) and file.filename):
        raise Refused("Choose a file first.")
    return file


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(MB):
        yield chunk
