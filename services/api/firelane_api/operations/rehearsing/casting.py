"""The versions that a rehearsal plays: the one that was asked for, and the live one beside it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound, Unacceptable, unacceptable
from firelane_api.operations import applying, defined
from firelane_api.operations.applying import Options, snapshots
from firelane_api.operations.applying.planning import Planner
from firelane_api.operations.forms import parsed
from firelane_contracts import apps
from firelane_contracts.definitions import Definitions
from firelane_contracts.definitions.apps import App
from firelane_contracts.definitions.steps import walk
from firelane_contracts.model import Kind, Place
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem
from firelane_contracts.rehearsal.sends import Outlets
from firelane_store import connections, resources

_DRY = Options(dry_run=True)


class Cast(NamedTuple):
    versions: list[tuple[Plan, Outlets]]
    saved: bool
    """Whether the first is the saved one."""
    warnings: list[str]


async def cast(
    context: Context, caller: Caller, name: str, definition: dict[str, Any] | None, project: str | None
) -> Cast:
    read, live = context.store.read, None
    try:
        live = Plan.decode((await read(defined.find_for, caller, "automation", name)).content)
    except NotFound:
        if definition is None:
            raise
    saved = [(live, await read(_outlets, context, live, Definitions()))] if live else []
    if definition is None:
        return Cast(saved, True, [])
    is_file = "trigger" not in definition and not {"automations", "workflows", "agents"}.isdisjoint(
        definition
    )
    document: dict[str, Any] = {"project": live.project if live else project or caller.project}
    document |= definition if is_file else {"automations": {name: definition}}
    try:
        warnings = (await applying.apply(context, caller, document, _DRY))["warnings"]
    except Unacceptable as refused:
        home = () if is_file else ("automations", name)
        raise Unacceptable([_in_the_request(one, home) for one in refused.problems]) from None
    file = await asyncio.to_thread(parsed, Definitions, document)
    if (plan := await _planned(context, caller, name, file) or live) is None:
        raise unacceptable("definition", f"it has no automation {name[:100]!r}")
    return Cast([(plan, await read(_outlets, context, plan, file)), *saved], False, warnings)


def _in_the_request(problem: Problem, home: Place) -> Problem:
    path = problem.path[len(home) :] if problem.path[: len(home)] == home else problem.path
    return Problem(("definition", *path), problem.message)


async def _planned(context: Context, caller: Caller, name: str, file: Definitions) -> Plan | None:
    """None if applying `file` would leave the automation as it is."""
    snapshot = await context.store.read(snapshots.take, file, False)
    edits = await asyncio.to_thread(Planner(file, snapshot, context.parts.settings, _DRY, caller).plan)
    # A change to a shared workflow also changes the automations of projects that the caller cannot see.
    own = (edit for edit in edits.all if edit.project == file.project or caller.may_read(edit.project))
    plan = next((edit.saved for edit in own if (edit.kind, edit.name) == ("automation", name)), None)
    return plan if isinstance(plan, Plan) else None


def _outlets(connection: Connection, context: Context, plan: Plan, file: Definitions) -> Outlets:
    found = {}
    for name in {step.connector.connection for _, step in walk(plan.target.steps) if step.connector}:
        with suppress(ValueError):
            if listed := file.connections.get(name):
                if app := apps.app_of(listed.app, partial(_team_app, connection, file)):
                    found[name] = listed.settled(app, trusted=True), app
            elif (linked := connections.find(connection, name)) and linked.resource.serves(plan.project):
                found[name] = linked.settled(), linked.app
    watched = plan.trigger and plan.trigger.mailbox
    entry = context.catalog.mailbox(watched.name, plan.project) if watched else None
    return Outlets(found, entry.mailbox if entry else None)


def _team_app(connection: Connection, file: Definitions, _: Kind, name: str) -> App | None:
    saved = resources.find(connection, App, name)
    return file.apps.get(name) or (saved.definition if saved else None)
