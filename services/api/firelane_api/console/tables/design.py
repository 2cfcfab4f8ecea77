"""Making a table and changing its fields. The form becomes a definition, which is applied like any other."""

from typing import Any, NamedTuple

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Conflict, Forbidden, Refused, Unacceptable, unacceptable
from firelane_api.operations import applying, projects
from firelane_api.operations.paging import MOST_ITEMS, Window
from firelane_api.operations.tables import finding
from firelane_api.operations.tables.finding import ShownTable
from firelane_contracts.definitions.tables import folded

router = pages()

_SPARE_ROWS = 2
_RENAME = " -> "


class FieldRow(NamedTuple):
    was: str = ""
    name: str = ""
    type: str = "text"
    options: str = ""
    link: str = ""
    history: str = "yes"

    def written(self) -> dict[str, Any]:
        field: dict[str, Any] = {"type": self.type}
        if self.type == "link" and self.link:
            field = {"link": self.link}
        lines = [line.strip().rpartition(_RENAME) for line in self.options.splitlines() if line.strip()]
        if self.type == "choice" and lines:
            renamed = {old.strip(): new.strip() for old, _, new in lines if old}
            options = list(dict.fromkeys(new.strip() for _, _, new in lines))
            field = {"choice": options} | ({"renamed": renamed} if renamed else {})
        field |= {"was": self.was} if self.was and self.was != self.name else {}
        return field | ({} if self.history == "yes" else {"history": False})


# No table's name starts with an underscore.
@router.get("/tables/_new")
async def new_table(visit: TheVisit) -> Response:
    return await _form(visit, None, [FieldRow(name="Name")])


@router.post("/tables/_new")
async def create_table(visit: TheVisit) -> Response:
    return await _submit(visit, None)


@router.get("/tables/{name}/fields")
async def show_fields(visit: TheVisit, name: str) -> Response:
    await visit.context.store.read(finding.to_edit, visit.caller, name)
    table = await finding.shown(visit.context, visit.caller, name)
    rows = [
        FieldRow(
            key,
            key,
            f["type"],
            "\n".join(f.get("choice", ())),
            f.get("link", ""),
            "yes" if f["history"] else "no",
        )
        for key, f in table["fields"].items()
    ]
    return await _form(visit, table, rows)


@router.post("/tables/{name}/fields")
async def change_fields(visit: TheVisit, name: str) -> Response:
    return await _submit(visit, await finding.shown(visit.context, visit.caller, name))


async def _submit(visit: Visit, table: ShownTable | None) -> Response:
    columns = (
        [str(value).strip() for value in visit.form.getlist(f"field-{key}")] for key in FieldRow._fields
    )
    rows = [row for row in map(FieldRow._make, zip(*columns, strict=False)) if row.name]
    if "more" in visit.form:
        return await _form(visit, table, rows)
    name, project = (
        (table["name"], table["project"]) if table else (visit.text("name").strip(), visit.text("project"))
    )
    try:
        file = {"project": project or visit.caller.project, "tables": {name: _definition(visit, rows)}}
        trial = await applying.apply(visit.context, visit.caller, file, applying.Options(dry_run=True))
        if table is None and trial["changes"][0]["action"] != "created":
            raise unacceptable("name", "a table has this name already, perhaps one in the trash")
        if trial["warnings"] and "\n".join(trial["warnings"]) != visit.text("accepted") and table:
            return await _form(visit, table, rows, warnings=trial["warnings"])
        await applying.apply(visit.context, visit.caller, file, applying.Options())
    except (Unacceptable, Conflict, Forbidden) as refused:
        return await _form(visit, table, rows, refused)
    return visit.redirect(f"/tables/{name}", "Saved the fields." if table else f"Made the table {name}.")


def _definition(visit: Visit, rows: list[FieldRow]) -> dict[str, Any]:
    if len({folded(row.name) for row in rows}) < len(rows):
        raise unacceptable("fields", "two of them have the same name")
    display = next((row.name for row in rows if row.was and row.was == visit.text("display")), None)
    chosen = {"description": visit.text("description").strip(), "display": display}
    return {"fields": {row.name: row.written() for row in rows}} | {k: v for k, v in chosen.items() if v}


async def _form(
    visit: Visit,
    table: ShownTable | None,
    rows: list[FieldRow],
    refused: Refused | None = None,
    warnings: list[str] | None = None,
) -> Response:
    context, caller, everything = visit.context, visit.caller, Window(MOST_ITEMS)
    homes = (await projects.listed(context, caller, everything))["items"]
    return await visit.show(
        "tables/design.html",
        refused=refused,
        table=table,
        rows=rows + [FieldRow()] * _SPARE_ROWS,
        warnings=warnings,
        tables=[one["name"] for one in (await finding.listed(context, caller, everything))["items"]],
        projects=sorted({caller.project, *(home["name"] for home in homes if caller.may_edit(home["name"]))}),
    )
