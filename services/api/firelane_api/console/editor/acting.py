"""What the editor's buttons do. Each posts the whole form, with `do` saying what is asked."""

import contextlib
from typing import Any

from fastapi import Response

from firelane_api.console.editor import merging, sheets, showing
from firelane_api.console.editor.sheets import Sheet
from firelane_api.console.visits import Visit
from firelane_api.errors import Conflict, Forbidden, NotFound, TooFast, Unacceptable
from firelane_api.operations import editing, history
from firelane_api.operations.applying import Applied
from firelane_api.operations.editing import Overtaken, Subject
from firelane_api.operations.paging import Window
from firelane_contracts import sources
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.problems import Problem

_RECENT_RUNS = 10
_LARGEST_SAMPLE = 256 * 1024
_STAND_IN_NAME = "unnamed.in.the.editor"


async def act(visit: Visit, subject: Subject) -> Response:
    sheet = await _posted(visit, subject)
    verb, _, argument = visit.text("do").partition(" ")
    more: dict[str, Any] = {}
    match verb:
        case "save" | "activate" | "overwrite" | "merge":
            return await _save(visit, sheet, verb, argument)
        case "view" if not sheet.show_as("yaml" if argument == "yaml" else "form"):
            sheet.tried, more["stopped"] = True, "switch views"
        case "undo":
            sheet.load(sheets.unpacked(visit.text("undo")))
        case "theirs":
            more["mine"] = sheet.yaml if sheet.view == "yaml" else sources.write(sheet.definition)
            sheet.subject, present = await editing.opened(
                visit.context, visit.caller, subject.kind, subject.name
            )
            sheet.load(present)
        case "sample":
            latest = await _latest_payload(visit, subject.name)
            sheet.sample, more["no_sample"] = latest or sheet.sample, not latest
    await check(visit, sheet)
    if verb == "rehearse":
        sheet.tried = True
        more |= {"stopped": "rehearse"} if sheet.problems or sheet.unreadable else {"rehearse": True}
    return await showing.show(visit, sheet, **more)


async def _posted(visit: Visit, subject: Subject) -> Sheet:
    posted = {key: visit.text(key) for key in visit.form}
    view = "yaml" if posted.get("view") == "yaml" else "form"
    sheet = Sheet(
        subject, sheets.unpacked(visit.text("draft")), view, visit.text("yaml"), visit.text("sample")
    )
    sheet.tried = bool(posted.get("tried"))
    if view == "yaml":
        sheet.take_yaml()
    else:
        sheet.take_form(await showing.reach_of(visit, sheet), posted)
    return sheet


async def check(visit: Visit, sheet: Sheet) -> None:
    """Finds the sheet's problems and warnings. A bad name does not hide those of the definition."""
    if sheet.unreadable:
        return
    subject = sheet.subject
    found = await _dry_run(visit, sheet, subject)
    if any(problem.path == ("name",) for problem in found):
        found += await _dry_run(visit, sheet, subject._replace(name=_STAND_IN_NAME))
    unfinished = sheet.unfinished
    sheet.problems = unfinished + [one for one in found if all(one.path != own.path for own in unfinished)]


async def _dry_run(visit: Visit, sheet: Sheet, subject: Subject) -> list[Problem]:
    try:
        applied = await editing.check(visit.context, visit.caller, subject, sheet.definition)
    except (Unacceptable, Forbidden, Conflict) as refused:
        return _problems(refused)
    own = f"{SECTIONS[subject.kind]}.{subject.name}"
    sheet.warnings = [one.partition(": ")[2] if one.startswith(own) else one for one in applied["warnings"]]
    return []


def _problems(refused: Unacceptable | Forbidden | Conflict | TooFast) -> list[Problem]:
    return (
        list(refused.problems)
        if isinstance(refused, Unacceptable)
        else [Problem(("definition",), refused.detail)]
    )


async def _save(visit: Visit, sheet: Sheet, verb: str, seen: str) -> Response:
    sheet.tried = True
    await check(visit, sheet)
    if not (sheet.problems or sheet.unreadable):
        try:
            return await _saved(visit, sheet.subject, await _write(visit, sheet, verb, seen))
        except Overtaken as overtaken:
            return await showing.show(visit, sheet, conflict=showing.conflict(sheet, overtaken))
        except (Unacceptable, Forbidden, Conflict, TooFast) as refused:
            sheet.problems = _problems(refused)
    return await showing.show(visit, sheet, stopped="save")


async def _write(visit: Visit, sheet: Sheet, verb: str, seen: str) -> Applied:
    """A choice made about a conflict holds only for the version that the person has `seen`."""
    context, caller, subject, mine = visit.context, visit.caller, sheet.subject, sheet.definition
    try:
        return await editing.save(context, caller, subject, mine, activate=verb == "activate")
    except Overtaken as overtaken:
        present = subject._replace(version=overtaken.saves[-1]["version"])
        if seen == str(present.version):
            with contextlib.suppress(merging.Clash):
                chosen = (
                    merging.merged(overtaken.started, mine, overtaken.present) if verb == "merge" else mine
                )
                return await editing.save(context, caller, present, chosen)
        raise


async def _saved(visit: Visit, subject: Subject, applied: Applied) -> Response:
    change = next(one for one in applied["changes"] if (one["kind"], one["name"]) == subject[:2])
    home = f"/{SECTIONS[subject.kind]}/{subject.name}"
    if change["webhook_secret"]:
        return await visit.show("editor/secret.html", change=change, home=home)
    said = {"unchanged": "Nothing had changed.", "updated": f"Saved as version {change['version']}."}
    born = {
        "active": "Saved and activated.",
        "draft": "Saved as a draft. It does not fire until you activate it.",
    }
    response = visit.redirect(home, said.get(change["action"]) or born.get(str(change["status"]), "Saved."))
    if "x-editor" in visit.request.headers:
        # A script cannot read where a redirect leads, and following it would use up the message.
        response.status_code = 200
    return response


async def _latest_payload(visit: Visit, name: str) -> str:
    runs = await history.listed(
        visit.context, visit.caller, Window(_RECENT_RUNS), history.Filters(automation=name)
    )
    for run in runs["items"]:
        with contextlib.suppress(NotFound, UnicodeDecodeError):
            payload = await history.payload(visit.context, visit.caller, run["id"])
            if len(payload) <= _LARGEST_SAMPLE and b"\0" not in payload:
                return payload.decode()
    return ""
