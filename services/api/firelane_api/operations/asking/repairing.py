"""Applying the repair that an investigation proposed, and trying it.

The proposal travels sealed. So nothing is stored for one that is never confirmed, any replica can take the
confirmation, and what is applied is what was shown.
"""

import time
from typing import Any

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, Gone, Refused, unacceptable
from firelane_api.operations import applying, defined, starting
from firelane_api.operations.applying import Applied, Options
from firelane_api.operations.asking import evidence
from firelane_api.operations.replaying import jobs
from firelane_api.operations.replaying.orders import Rerun
from firelane_contracts import jsontext
from firelane_contracts.model import Kind, Model
from firelane_platform.vault import Vault, WrongKey

_PURPOSE = "repair:"
_SECONDS = 3600


class Repair(Model):
    by: str
    automation: str
    """Its id, since a name can come to mean another."""
    version: int
    """It also counts the changes to its workflow."""
    file: dict[str, Any]
    expected: list[tuple[Kind, str, int]]
    failed_run: str

    def options(self, *, dry_run: bool) -> Options:
        return Options(dry_run=dry_run, expected={(kind, name): at for kind, name, at in self.expected})


class Confirmation(Model):
    proposal: str
    """The `token` of a proposal."""


class Repaired(TypedDict):
    applied: Applied
    run_id: str | None
    """The test run."""
    not_run: str | None
    """Why there is none. The repair stands all the same."""


def sealed(vault: Vault, repair: Repair) -> str:
    return vault.seal(_PURPOSE + jsontext.dumps([time.time() + _SECONDS, repair.written()]).decode())


async def confirm(context: Context, caller: Caller, name: str, confirmation: Confirmation) -> Repaired:
    evidence.must_be_granted(caller)
    repair = _opened(context.parts.vault, confirmation.proposal)
    await context.store.read(_must_be_as_it_was, caller, name, repair)
    applied = await applying.apply(context, caller, repair.file, repair.options(dry_run=False))
    try:
        started = await jobs.rerun(context, caller, repair.failed_run, Rerun())
    except Refused as refused:
        return {"applied": applied, "run_id": None, "not_run": refused.detail}
    return {"applied": applied, "run_id": started["run_id"], "not_run": None}


def _opened(vault: Vault, token: str) -> Repair:
    try:
        text = vault.open_once(token)
    except WrongKey:
        text = ""
    if not text.startswith(_PURPOSE):
        raise unacceptable("proposal", "this is not the token of a proposal")
    expires_at, repair = jsontext.loads(text.removeprefix(_PURPOSE).encode())
    if expires_at < time.time():
        raise Gone("The proposal is more than an hour old. Investigate again.")
    return Repair.model_validate(repair)


def _must_be_as_it_was(connection: Connection, caller: Caller, name: str, repair: Repair) -> None:
    state = defined.automation(connection, name, lock=False)
    if (repair.by, repair.automation) != (caller.id, state.plan.id):
        raise unacceptable("proposal", "this was proposed to somebody else, or for another automation")
    starting.must_be_runnable(state)
    if state.plan.version != repair.version:
        raise Conflict(
            f"{name!r} has changed since this was proposed, so nothing was applied. Investigate again."
        )
