"""Starting an automation or a workflow by hand, with a form when it declares inputs."""

import contextlib
from typing import Any, Literal

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Conflict, Refused, Unacceptable
from firelane_api.operations import declared_inputs, starting
from firelane_api.operations.starting import RunNow
from firelane_contracts import jsontext
from firelane_contracts.definitions.workflow import Input

router = pages()

Runnable = Literal["automation", "workflow"]


def _add(kind: Runnable) -> None:
    @router.get(f"/{kind}s/{{name}}/run")
    async def form(visit: TheVisit, name: str) -> Response:
        return await _form(visit, kind, name)

    @router.post(f"/{kind}s/{{name}}/run")
    async def run(visit: TheVisit, name: str) -> Response:
        return await _run(visit, kind, name)


_add("automation")
_add("workflow")


async def _form(visit: Visit, kind: Runnable, name: str, refused: Refused | None = None) -> Response:
    inputs = await declared_inputs.of(visit.context, visit.caller, kind, name)
    return await visit.show("run_now.html", refused=refused, kind=kind, name=name, inputs=inputs)


async def _run(visit: Visit, kind: Runnable, name: str) -> Response:
    declared = await declared_inputs.of(visit.context, visit.caller, kind, name)
    if declared and not visit.text("filled"):
        return visit.redirect(f"/{kind}s/{name}/run")
    inputs = {key: _typed(one, visit.text(f"inputs.{key}")) for key, one in declared.items()}
    start = starting.run_now if kind == "automation" else starting.run_workflow
    try:
        started = await start(visit.context, visit.caller, name, RunNow(inputs=inputs))
    except Unacceptable as refused:
        return await _form(visit, kind, name, refused)
    except Conflict as conflict:
        if not (other := conflict.facts.get("run_id")):
            raise
        return visit.back(conflict.detail, "info", f"/runs/{other}")
    return visit.redirect(f"/runs/{started['run_id']}")


def _typed(declared: Input, text: str) -> Any:
    """What cannot be read stays text, for the operation to say what it should have been."""
    if text and declared.type not in ("text", "date"):
        with contextlib.suppress(jsontext.BadJson):
            return jsontext.loads(text)
    return text or None
