"""Investigating a failing automation, confirming its repair, and watching the test run."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import NotFound, Refused
from firelane_api.operations import automations, history
from firelane_api.operations.asking import conversing, evidence, investigating, repairing
from firelane_api.operations.asking.investigating import Investigation
from firelane_api.operations.asking.repairing import Confirmation
from firelane_api.web.arguments import MB

router = pages(most_bytes=4 * MB)


@router.get("/automations/{name}/investigate")
async def failures(visit: TheVisit, name: str) -> Response:
    return await _page(visit, name)


@router.post("/automations/{name}/investigate")
async def investigate(visit: TheVisit, name: str) -> Response:
    try:
        return await _page(visit, name, await investigating.investigate(visit.context, visit.caller, name))
    except Refused as refused:
        return await _page(visit, name, refused=refused)


@router.post("/automations/{name}/repair")
async def repair(visit: TheVisit, name: str) -> Response:
    confirmation = Confirmation(proposal=visit.text("proposal"))
    try:
        repaired = await repairing.confirm(visit.context, visit.caller, name, confirmation)
    except Refused as refused:
        return await _page(visit, name, refused=refused)
    home = f"/automations/{name}"
    if secret := next(filter(None, (one["webhook_secret"] for one in repaired["applied"]["changes"])), None):
        return await visit.show("secret.html", name=name, secret=secret)
    if repaired["run_id"] is None:
        return visit.redirect(home, f"The repair is applied, with no test run. {repaired['not_run']}", "warn")
    return visit.redirect(f"{home}/investigate/{repaired['run_id']}")


@router.get("/automations/{name}/investigate/{id}")
async def test_run(visit: TheVisit, name: str, id: str) -> Response:
    evidence.must_be_granted(visit.caller)
    one = await automations.shown(visit.context, visit.caller, name)
    try:
        run = await history.shown(visit.context, visit.caller, id)
    except NotFound:
        # Behind a backlog, an accepted fire has no run yet.
        run = None
    if run and run["automation"] != name:
        raise NotFound("run", id)
    return await visit.show("asking/tested.html", one=one, run=run)


async def _page(
    visit: Visit, name: str, found: Investigation | None = None, refused: Refused | None = None
) -> Response:
    case = await evidence.case_of(visit.context, visit.caller, name)
    lacking = conversing.lacking(visit.context)
    return await visit.show(
        "asking/investigate.html", refused=refused, name=name, case=case, found=found, lacking=lacking
    )
