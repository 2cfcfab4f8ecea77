"""Changing an automation's status, and how senders reach it."""

from typing import Literal, get_args

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.console.wording import plural
from firelane_api.operations import endpoints, moves
from firelane_api.operations.endpoints import Rotation
from firelane_api.operations.forms import parsed
from firelane_api.operations.moves import Move

router = pages()

_DONE = {
    "activate": "is active",
    "deactivate": "is a draft again",
    "pause": "is paused",
    "resume": "is active again",
    "archive": "is archived",
    "restore": "is restored, and not yet active",
    "cancel": "is cancelled",
}


def _add_move(action: Move) -> None:
    @router.post(f"/automations/{{name}}/{action}")
    async def move(visit: TheVisit, name: str) -> Response:
        await moves.move(visit.context, visit.caller, name, action)
        return visit.back(f"{name} {_DONE[action]}.")


for _action in get_args(Move):
    _add_move(_action)


@router.post("/tags/{tag}/{action}")
async def move_tagged(visit: TheVisit, tag: str, action: Literal["pause", "resume"]) -> Response:
    moved = await moves.move_tagged(visit.context, visit.caller, tag, action)
    told = f"{action.capitalize()}d {plural(len(moved['changed']), 'automation')} with the tag {tag}."
    if refused := moved["refused"]:
        reasons = " ".join(f"{one['name']}: {one['reason']}." for one in refused)
        return visit.back(f"{told} Left out {len(refused)}. {reasons}", "warn")
    return visit.back(told, "good" if moved["changed"] else "info")


@router.post("/automations/{name}/delete")
async def delete(visit: TheVisit, name: str) -> Response:
    await moves.move(visit.context, visit.caller, name, "trash")
    return visit.redirect("/automations", f"{name} is in the trash.", link=f"/automations/{name}")


@router.post("/automations/{name}/rotate-secret")
async def rotate_secret(visit: TheVisit, name: str) -> Response:
    rotation = parsed(Rotation, {"grace": visit.text("grace") or None})
    rotated = await endpoints.rotate_secret(visit.context, visit.caller, name, rotation)
    # Not by a redirect, which would have to keep the secret somewhere.
    return await visit.show("secret.html", name=name, secret=rotated["webhook_secret"])


@router.post("/automations/{name}/clear-secret")
async def clear_secret(visit: TheVisit, name: str) -> Response:
    await endpoints.clear_secret(visit.context, visit.caller, name)
    return visit.back("The secret is cleared. Anyone who has the URL can now start a run.", "warn")


@router.post("/automations/{name}/rotate-address")
async def rotate_address(visit: TheVisit, name: str) -> Response:
    await endpoints.rotate_address(visit.context, visit.caller, name)
    return visit.back("Replaced. Give the new one to its senders.")


@router.post("/automations/{name}/webhook/{state}")
async def switch_webhook(visit: TheVisit, name: str, state: Literal["on", "off"]) -> Response:
    await endpoints.switch_webhook(visit.context, visit.caller, name, on=state == "on")
    return visit.back(f"The webhook is {state}.")


@router.post("/automations/{name}/open")
async def open_email(visit: TheVisit, name: str) -> Response:
    await endpoints.open_email(visit.context, visit.caller, name)
    return visit.back(f"{name} is open to any sender.", "warn")


@router.post("/automations/{name}/close")
async def close_email(visit: TheVisit, name: str) -> Response:
    await endpoints.close_email(visit.context, visit.caller, name)
    return visit.back(f"{name} takes mail only from its allowlist.")
