"""Where a visit starts."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit

router = pages()


@router.get("/")
async def home(visit: TheVisit) -> Response:
    return visit.redirect("/automations")
