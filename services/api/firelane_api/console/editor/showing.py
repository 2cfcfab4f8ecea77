"""Drawing the editor."""

from typing import Any

from fastapi import Response

from firelane_api.console.editor import aids, drafts, merging, placing, wording
from firelane_api.console.editor.sheets import Sheet
from firelane_api.console.visits import Visit
from firelane_api.operations import editing
from firelane_api.operations.differences import differences
from firelane_api.operations.editing import Overtaken, Reach
from firelane_contracts import jsontext, references
from firelane_contracts.problems import Problem

_LONGEST_NAME = 100


async def reach_of(visit: Visit, sheet: Sheet) -> Reach:
    texts = (text for _, text in references.texts(sheet.draft))
    mentioned = {text for text in texts if len(text) <= _LONGEST_NAME and text.isprintable()}
    return await editing.reach(visit.context, visit.caller, sheet.subject.project, mentioned)


async def show(visit: Visit, sheet: Sheet, **more: Any) -> Response:
    definition, reach = sheet.definition, await reach_of(visit, sheet)
    inside = [Problem(path[1:], message) for path, message in sheet.problems if path[0] == "definition"]
    form = sheet.form(reach) if sheet.view == "form" else None
    if form:
        placing.place(form, inside, unfilled_too=sheet.tried)
    is_new = not sheet.subject.version
    values: dict[str, Any] = {
        "sheet": sheet,
        "form": form,
        "lines": _by_line(sheet, inside),
        "naming": _naming_errors(sheet),
        "projects": await editing.editable_projects(visit.context, visit.caller) if is_new else [],
        "aids": {
            "is_new": is_new,
            "sample": sheet.sample,
            "timing": aids.next_times(definition),
            "mapped": aids.mapped(definition, sheet.sample) if sheet.sample.strip() else {},
            "wording": wording,
        },
        "tokens": aids.tokens(definition, reach, sheet.sample),
        "definition": jsontext.dumps(definition).decode(),
    }
    return await visit.show("editor/edit.html", **values | more)


def _naming_errors(sheet: Sheet) -> dict[str, str]:
    errors = {str(path[0]): message for path, message in sheet.problems if path[0] != "definition"}
    if not sheet.subject.name and errors.pop("name", "") and sheet.tried:
        errors["name"] = drafts.FILL_IN
    return {key: wording.sentence(message) for key, message in errors.items()}


def _by_line(sheet: Sheet, problems: list[Problem]) -> list[tuple[int, str]]:
    if sheet.unreadable:
        return [(sheet.unreadable.line, wording.sentence(sheet.unreadable.cause))]
    text = sheet.text
    return sorted((text.line(path), wording.sentence(why)) for path, why in problems) if text else []


def conflict(sheet: Sheet, overtaken: Overtaken) -> dict[str, Any]:
    mine = sheet.definition
    try:
        merging.merged(overtaken.started, mine, overtaken.present)
        can_merge = True
    except merging.Clash:
        can_merge = False
    return {
        "saves": overtaken.saves,
        "authors": list(dict.fromkeys(save["author"] for save in overtaken.saves)),
        "theirs": differences(overtaken.started, overtaken.present),
        "mine": differences(overtaken.started, mine),
        "can_merge": can_merge,
    }
