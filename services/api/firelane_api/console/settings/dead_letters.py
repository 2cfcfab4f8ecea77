"""Records that a service could not handle."""

from typing import Literal

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.console.wording import plural
from firelane_api.operations import dead_letters
from firelane_api.operations.dead_letters import Fate, LetterStatus

router = pages()

Action = Literal["redrive", "discard"]

_FATES: dict[Action, Fate] = {"redrive": "redriven", "discard": "discarded"}


@router.get("/settings/dead-letters")
async def listing(visit: TheVisit, status: LetterStatus = "open") -> Response:
    page = await dead_letters.listed(visit.context, visit.caller, visit.window, status)
    return await visit.show("settings/dead_letters.html", page=page, status=status)


@router.post("/settings/dead-letters/all/{action}")
async def settle_all(visit: TheVisit, action: Action) -> Response:
    settled = await dead_letters.settle_all(visit.context, visit.caller, _FATES[action])
    text = f"{plural(settled['count'], 'dead letter')} {_FATES[action]}."
    if left := settled["left_open"]:
        return visit.back(f"{text} {left:,} left open, since Firelane writes only to its own topics.", "warn")
    return visit.back(text)


@router.get("/settings/dead-letters/{id}")
async def letter(visit: TheVisit, id: str) -> Response:
    one = await dead_letters.shown(visit.context, visit.caller, id)
    return await visit.show("settings/dead_letter.html", one=one)


@router.post("/settings/dead-letters/{id}/{action}")
async def settle(visit: TheVisit, id: str, action: Action) -> Response:
    await dead_letters.settle(visit.context, visit.caller, id, _FATES[action])
    return visit.redirect("/settings/dead-letters", f"The dead letter is {_FATES[action]}.")
