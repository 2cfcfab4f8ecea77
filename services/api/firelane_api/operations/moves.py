"""Changing the status of automations."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, Row, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict
from firelane_api.operations import activation, defined, quotas, settings
from firelane_contracts import ids, references, statuses
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.entries import MailboxEntry, key_of
from firelane_contracts.model import Model
from firelane_contracts.plans import Plan
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import PAUSED, Action
from firelane_platform.database.sql import among
from firelane_store import audit, catalog, lifecycle
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.definitions import automations, definitions, tags
from firelane_store.schema.organization import projects
from firelane_store.schema.runs import runs

Move = Literal["activate", "deactivate", "pause", "resume", "archive", "restore", "cancel"]

_NOT_THEIRS = "only an admin or a maintainer of its project may change it"


class LeftOut(TypedDict):
    name: str
    reason: str


class Moved(TypedDict):
    changed: list[str]
    refused: list[LeftOut]


async def move(context: Context, caller: Caller, name: str, action: Move | Literal["trash"]) -> None:
    await context.change(_move, caller, name, action)


async def move_tagged(
    context: Context, caller: Caller, tag: str, action: Literal["pause", "resume"]
) -> Moved:
    """Pauses those that are active, or resumes those that are paused. The rest are left alone."""
    return await context.change(_move_tagged, caller, tag, action)


def _move(connection: Connection, caller: Caller, name: str, action: Action) -> None:
    if action in ("trash", "restore"):
        defined.take_turn(connection)
    state, now = defined.automation_to_edit(connection, caller, name), time.time()
    status = statuses.moved(state.status, action)
    if status is None:
        raise Conflict(f"Cannot {action} {name!r} while it is {state.status}.")
    if status == "active" != state.status:
        obstacle = _obstacle(state, settings.load(connection))
        if obstacle is None and action == "activate":
            obstacle = _spent(connection, state, now)
        if obstacle:
            raise Conflict(f"Cannot {action} {name!r}: {obstacle}.")
    if action == "restore":
        _refuse_over_quota(connection, state)
        _restore_what_it_uses(connection, caller, state.plan, now)
    lifecycle.move(connection, [state], action, caller.name, now)


def _move_tagged(connection: Connection, caller: Caller, tag: str, action: Action) -> Moved:
    tagged = automations.c.id.in_(select(tags.c.automation_id).where(tags.c.tag == tag))
    movable = automations.c.status.in_(PAUSED if action == "resume" else ["active"])
    states = lifecycle.load(connection, tagged & movable & caller.readable(definitions.c.project))
    rules = settings.load(connection)
    reasons = {s.plan.name: why for s in states if action == "resume" and (why := _obstacle(s, rules))}
    reasons |= {s.plan.name: _NOT_THEIRS for s in states if not caller.may_edit(s.plan.project)}
    able = [state for state in states if state.plan.name not in reasons]
    changed = lifecycle.move(connection, able, action, caller.name, time.time())
    return {
        "changed": sorted(state.plan.name for state in changed),
        "refused": [{"name": name, "reason": reason} for name, reason in sorted(reasons.items())],
    }


def _obstacle(state: AutomationState, rules: Rules) -> str | None:
    return next((problem.message for problem in activation.obstacles(state, rules)), None)


def _spent(connection: Connection, state: AutomationState, now: float) -> str | None:
    """Why a one-shot can no longer fire."""
    for problem in activation.time_passed(state, now):
        return problem.message
    schedule = state.trigger.schedule
    slot = schedule.calendar.after(0) if schedule and schedule.at else None
    if slot and connection.scalar(select(runs.c.id).where(runs.c.id == ids.for_slot(state.plan.id, slot))):
        return "its one time has been used by an early run, so give it another"
    return None


def _refuse_over_quota(connection: Connection, state: AutomationState) -> None:
    if state.status == "trashed" and state.trigger.schedule:
        owner = defined.find(connection, "automation", state.plan.name).owner
        if why := quotas.exceeded(connection, settings.load(connection), owner, 1):
            raise Conflict(f"Cannot restore {state.plan.name!r}: {why}.")


def _restore_what_it_uses(connection: Connection, caller: Caller, plan: Plan, now: float) -> None:
    """A prune may have taken what it names, and what those name, to the trash along with it."""
    assert plan.automation is not None
    waiting: list[tuple[str, Model]] = [(plan.project, plan.automation)]
    while waiting:
        project, definition = waiting.pop()
        for row in _used_by(connection, definition):
            if row.project != project and not row.shared:
                raise Conflict(f"Its {row.kind} {row.name!r} belongs to a private project.")
            if row.trashed_at:
                caller.must_edit(row.project, row.kind, row.name)
                if row.kind == "mailbox":
                    caller.must_be_admin(f"bring back the mailbox {row.name!r}")
                waiting.append((row.project, _restore(connection, caller, row, now)))


def _used_by(connection: Connection, definition: Model) -> list[Row[*tuple[Any, ...]]]:
    used = {(use.kind, use.name) for use in references.uses(definition)}
    query = (
        defined.WITH_CONTENT.add_columns(projects.c.shared)
        .join(projects, projects.c.name == definitions.c.project)
        .where(among(definitions.c.name, {name for _, name in used}))
    )
    return [row for row in connection.execute(query) if (row.kind, row.name) in used]


def _restore(connection: Connection, caller: Caller, row: Row[*tuple[Any, ...]], now: float) -> Model:
    connection.execute(update(definitions).where(definitions.c.id == row.id).values(trashed_at=None))
    audit.record(connection, caller.name, now, [audit.Change("restore", row.kind, row.name)])
    definition = defined.model(row.kind, row.content)
    if isinstance(definition, Mailbox):
        key = key_of("mailbox", row.name)
        entry = MailboxEntry(key=key, id=row.id, name=row.name, project=row.project, mailbox=definition)
        catalog.publish(connection, [entry])
    return definition
