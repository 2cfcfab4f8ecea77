"""Secrets. No page holds a value, not even a form that comes back refused."""

from functools import partial

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, editable_projects, every
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, unacceptable
from firelane_api.operations import secrets
from firelane_api.operations.forms import parsed
from firelane_api.operations.secrets import NewSecret
from firelane_contracts.model import Name

router = pages()


class _Named(NewSecret):
    name: Name


@router.get("/settings/secrets")
async def listing(visit: TheVisit, project: str | None = None) -> Response:
    return await _page(visit, project)


@router.post("/settings/secrets")
async def add(visit: TheVisit) -> Response:
    try:
        new = _typed(visit, visit.text("name").strip())
        if new.name in await names_of_secrets(visit):
            raise unacceptable("name", "there is a secret of this name; rotate it to replace its value")
        await secrets.put(visit.context, visit.caller, new.name, new)
    except CORRECTABLE as refused:
        return await _page(visit, None, refused)
    return visit.redirect("/settings/secrets", f"Saved. A step uses it as {{{{secrets.{new.name}}}}}.")


@router.post("/settings/secrets/{name}")
async def rotate(visit: TheVisit, name: str) -> Response:
    await secrets.put(visit.context, visit.caller, name, _typed(visit, name))
    return visit.back(f"{name} has its new value.")


@router.post("/settings/secrets/{name}/delete")
async def delete(visit: TheVisit, name: str) -> Response:
    await secrets.remove(visit.context, visit.caller, name)
    return visit.back(f"{name} is deleted.")


async def names_of_secrets(visit: Visit) -> list[str]:
    return list(await every(visit, partial(secrets.listed, project=None)))


def _typed(visit: Visit, name: str) -> _Named:
    chosen = {field: visit.text(field) or None for field in ("project", "grace")}
    return parsed(_Named, {"name": name, "value": visit.text("value").removesuffix("\n"), **chosen})


async def _page(visit: Visit, project: str | None, refused: Refused | None = None) -> Response:
    page = await secrets.listed(visit.context, visit.caller, visit.window, project)
    homes = await editable_projects(visit)
    return await visit.show("settings/secrets.html", refused=refused, page=page, homes=homes, project=project)
