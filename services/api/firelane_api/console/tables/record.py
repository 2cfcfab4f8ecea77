"""A record's page, and the form that adds or changes one."""

from typing import Any, Literal

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, Unacceptable
from firelane_api.operations.tables import finding, records
from firelane_api.operations.tables.directory import Directory, suggestions
from firelane_api.operations.tables.querying import text_of
from firelane_api.web.arguments import MB
from firelane_contracts.fields.records import BadValue, Edit, page_of
from firelane_contracts.fields.values import parse
from firelane_contracts.problems import Problem

router = pages(most_bytes=4 * MB)


@router.get("/tables/{name}/records/new")
async def new_record(visit: TheVisit, name: str) -> Response:
    await visit.context.store.read(finding.to_edit, visit.caller, name)
    return await _page(visit, name, None)


@router.post("/tables/{name}/records/new")
async def add_record(visit: TheVisit, name: str) -> Response:
    try:
        record = await records.create(visit.context, visit.caller, name, await _changed(visit, name))
    except Unacceptable as refused:
        return await _page(visit, name, None, refused)
    return visit.redirect(f"/tables/{name}", f"Added {record['name']}.", link=page_of(name, record["id"]))


@router.get("/tables/{name}/records/{id}")
async def show_record(visit: TheVisit, name: str, id: str) -> Response:
    return await _page(visit, name, id)


@router.post("/tables/{name}/records/{id}")
async def save_record(visit: TheVisit, name: str, id: str) -> Response:
    try:
        await records.update(visit.context, visit.caller, name, id, Edit(await _changed(visit, name)))
    except Unacceptable as refused:
        return await _page(visit, name, id, refused)
    return visit.redirect(page_of(name, id), "Saved.")


@router.post("/tables/{name}/records/{id}/delete")
async def delete_record(visit: TheVisit, name: str, id: str) -> Response:
    record = await records.delete(visit.context, visit.caller, name, id)
    return visit.redirect(f"/tables/{name}", f"Deleted {record['name']}.")


@router.post("/tables/{name}/records/{id}/lock")
async def lock_record(visit: TheVisit, name: str, id: str, to: Literal["locked", "unlocked"]) -> Response:
    record = await records.set_lock(visit.context, visit.caller, name, id, to == "locked")
    return visit.back(f"{record['name']} is {to}.")


async def _page(visit: Visit, name: str, id: str | None, refused: Refused | None = None) -> Response:
    context, caller = visit.context, visit.caller
    record = await records.get(context, caller, name, id) if id else None
    return await visit.show(
        "tables/record.html",
        refused=refused,
        table=await finding.shown(context, caller, name),
        record=record,
        texts={key: text_of(value, record["names"]) for key, value in record["fields"].items()}
        if record
        else {},
        suggestions=await context.store.read(suggestions, caller, name),
        history=await records.history(context, caller, name, id, visit.window) if id else None,
    )


async def _changed(visit: Visit, name: str) -> dict[str, Any]:
    """Only what the person changed, so that a form left open does not undo what a run has done since."""
    table = await visit.context.store.read(finding.to_edit, visit.caller, name)
    values, problems = {}, []
    for key, field in table.definition.fields.items():
        typed: Any = visit.text(f"fields.{key}")
        if f"shown.{key}" not in visit.form or typed == visit.text(f"shown.{key}"):
            continue
        try:
            if field.kind in ("link", "people"):
                typed = (await Directory.of(visit.context, visit.caller, field)).ids(typed)
            values[key] = parse(field, typed)
        except BadValue as error:
            problems.append(Problem(("fields", key), str(error)))
    if problems:
        raise Unacceptable(problems)
    return values
