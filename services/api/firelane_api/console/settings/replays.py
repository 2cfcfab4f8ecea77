"""Replays: a dry run first, then the job and its progress."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, whole
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import NotFound, Refused, unacceptable
from firelane_api.operations.forms import parsed
from firelane_api.operations.replaying import jobs
from firelane_api.operations.replaying.jobs import Replay
from firelane_api.operations.replaying.orders import NewReplay

router = pages()

_TEXTS = ("mode", "automation", "status", "topic", "since", "until")
_FIELDS = (*_TEXTS, "from_failed_step", "force", "rate")


@router.get("/settings/replays")
async def listing(visit: TheVisit) -> Response:
    asked = {name: visit.request.query_params.get(name, "") for name in _FIELDS}
    return await _page(visit, asked)


@router.post("/settings/replays")
async def start(visit: TheVisit) -> Response:
    typed = {name: visit.text(name).strip() for name in _FIELDS}
    try:
        replay = await _replayed(visit, typed, dry_run=not visit.text("confirmed"))
    except CORRECTABLE as refused:
        return await _page(visit, typed, refused=refused)
    if replay["dry_run"]:
        return await _page(visit, typed, dry=replay)
    return visit.redirect(f"/settings/replays/{replay['id']}")


@router.get("/settings/replays/{id}")
async def progress(visit: TheVisit, id: str) -> Response:
    return await visit.show("settings/replay.html", one=await jobs.shown(visit.context, visit.caller, id))


@router.post("/settings/replays/{id}/cancel")
async def cancel(visit: TheVisit, id: str) -> Response:
    await jobs.cancel(visit.context, visit.caller, id)
    return visit.redirect(f"/settings/replays/{id}")


async def _replayed(visit: Visit, typed: dict[str, str], dry_run: bool) -> Replay:
    request = {
        **{name: typed[name] or None for name in _TEXTS},
        "from_failed_step": visit.choice("from_failed_step"),
        "force": bool(typed["force"]),
        "rate": whole(typed["rate"]),
        "dry_run": dry_run,
    }
    try:
        return await jobs.start(visit.context, visit.caller, parsed(NewReplay, request))
    except NotFound as missing:
        raise unacceptable("automation", missing.detail) from None


async def _page(
    visit: Visit, typed: dict[str, str], dry: Replay | None = None, refused: Refused | None = None
) -> Response:
    page = await jobs.listed(visit.context, visit.caller, visit.window)
    return await visit.show("settings/replays.html", refused=refused, page=page, typed=typed, dry=dry)
