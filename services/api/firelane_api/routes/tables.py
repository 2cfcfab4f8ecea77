"""Tables and their records."""

from typing import Annotated

from fastapi import Query, Request, Response

from firelane_api.operations.paging import Page
from firelane_api.operations.tables import (
    attachments,
    exporting,
    finding,
    listing,
    querying,
    rebuilds,
    records,
)
from firelane_api.operations.tables.finding import ShownTable
from firelane_api.operations.tables.importing import starting
from firelane_api.operations.tables.importing.options import ImportOptions
from firelane_api.operations.tables.rebuilds import Report, ShownRebuild
from firelane_api.operations.tables.records import HistoryEntry, NewRecord, RecordEdit
from firelane_api.operations.tables.showing import ShownRecord
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body, raw_body
from firelane_api.web.openapi import gives, takes
from firelane_api.web.routing import router_for

router = router_for("tables")


@router.get("/tables")
async def list_tables(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[ShownTable]:
    return await finding.listed(context, caller, window)


@router.get("/tables/{name}")
async def get_table(context: TheContext, caller: TheCaller, name: str) -> ShownTable:
    return await finding.shown(context, caller, name)


@router.get("/tables/{name}/records")
async def list_records(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    name: str,
    filter: Annotated[list[str] | None, Query(max_length=20)] = None,
    search: str | None = None,
    sort: str | None = None,
) -> Page[ShownRecord]:
    """Oldest first. A `filter` is such as `stock<5` or `name~bolt`; a `sort`, `stock` or `-stock`."""
    return await listing.listed(context, caller, name, window, querying.Query(filter or (), search, sort))


@router.post("/tables/{name}/records")
async def create_record(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[NewRecord, body(NewRecord)]
) -> ShownRecord:
    return await records.create(context, caller, name, request.fields)


@router.get("/tables/{name}/records/{id}")
async def get_record(context: TheContext, caller: TheCaller, name: str, id: str) -> ShownRecord:
    return await records.get(context, caller, name, id)


@router.patch("/tables/{name}/records/{id}")
async def update_record(
    context: TheContext,
    caller: TheCaller,
    name: str,
    id: str,
    request: Annotated[RecordEdit, body(RecordEdit)],
) -> ShownRecord:
    """Refused with 409 if the record is locked, or would go below zero."""
    return await records.update(context, caller, name, id, request.edit())


@router.delete("/tables/{name}/records/{id}")
async def delete_record(context: TheContext, caller: TheCaller, name: str, id: str) -> ShownRecord:
    """Also takes it out of every link."""
    return await records.delete(context, caller, name, id)


@router.get("/tables/{name}/records/{id}/history")
async def list_record_history(
    context: TheContext, caller: TheCaller, window: TheWindow, name: str, id: str
) -> Page[HistoryEntry]:
    return await records.history(context, caller, name, id, window)


@router.post("/tables/{name}/records/{id}/lock")
async def lock_record(context: TheContext, caller: TheCaller, name: str, id: str) -> ShownRecord:
    return await records.set_lock(context, caller, name, id, True)


@router.post("/tables/{name}/records/{id}/unlock")
async def unlock_record(context: TheContext, caller: TheCaller, name: str, id: str) -> ShownRecord:
    return await records.set_lock(context, caller, name, id, False)


@router.post("/tables/{name}/records/{id}/attachments", **takes("*/*"))
async def upload_attachment(
    context: TheContext, caller: TheCaller, request: Request, name: str, id: str, field: str, filename: str
) -> ShownRecord:
    """The body is the file."""
    data = await raw_body(request, attachments.MOST_BYTES)
    return await attachments.upload(context, caller, name, id, field, filename, data)


@router.get("/tables/{name}/records/{id}/attachments/{file}", **gives("application/octet-stream"))
async def download_attachment(
    context: TheContext, caller: TheCaller, name: str, id: str, file: str
) -> Response:
    return await attachments.download(context, caller, name, id, file)


@router.post("/tables/{name}/import", **takes("text/csv"))
async def import_records(
    context: TheContext,
    caller: TheCaller,
    request: Request,
    name: str,
    options: Annotated[ImportOptions, Query()],
) -> ShownRebuild:
    """The body is a CSV file. If a row cannot be read, the answer is 422 and nothing is written."""
    return await starting.start(context, caller, name, request.stream(), options)


@router.get("/tables/{name}/export", **gives("text/csv"))
async def export_records(context: TheContext, caller: TheCaller, name: str) -> Response:
    """Every record, as CSV."""
    return await exporting.export(context, caller, name)


@router.post("/tables/{name}/rebuilds")
async def report_rebuild(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[Report, body(Report)]
) -> ShownRebuild:
    """How an outside tool says that it has rebuilt the table, or has failed to."""
    return await rebuilds.report(context, caller, name, request)


@router.get("/tables/{name}/rebuilds")
async def list_rebuilds(
    context: TheContext, caller: TheCaller, window: TheWindow, name: str
) -> Page[ShownRebuild]:
    """Imports and reports, newest first."""
    return await rebuilds.listed(context, caller, name, window)


@router.get("/tables/{name}/rebuilds/{id}")
async def get_rebuild(context: TheContext, caller: TheCaller, name: str, id: str) -> ShownRebuild:
    return await rebuilds.shown(context, caller, name, id)
