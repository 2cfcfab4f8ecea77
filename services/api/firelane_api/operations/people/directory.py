"""Who there is, and changing their roles."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, delete, or_, select
from typing_extensions import TypedDict

from firelane_api.callers import ADMIN, Caller, Role
from firelane_api.context import Context
from firelane_api.errors import Conflict, unacceptable
from firelane_api.operations.defined import take_turn
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.people import accounts
from firelane_api.operations.people.accounts import FOUNDER, Account
from firelane_contracts import ids, topics
from firelane_contracts.events import Told
from firelane_contracts.model import Model
from firelane_store import approvers, audit, outbox
from firelane_store.schema.organization import api_tokens, users

Status = Literal["invited", "active", "disabled"]

_ACTIVE_ADMINS = select(users.c.id).where(
    users.c.role == ADMIN,
    users.c.disabled_at.is_(None),
    or_(users.c.joined_at.is_not(None), users.c.name == FOUNDER),
)


class Person(TypedDict):
    name: str
    email: str | None
    role: Role
    status: Status
    may_investigate: bool
    joined_at: Time | None


class Me(Person):
    in_person: bool
    has_password: bool
    csrf: str | None
    project: str
    """Where what they make goes unless they name a project."""


class PersonChange(Model):
    role: Role | None = None
    disabled: bool | None = None
    """Disabling ends their sessions and revokes their tokens. Their automations go on."""
    may_investigate: bool | None = None


def status(account: Account) -> Status:
    if account.disabled_at:
        return "disabled"
    return "active" if account.joined_at or account.name == FOUNDER else "invited"


async def me(context: Context, caller: Caller) -> Me:
    account = await context.store.read(accounts.find, caller.name)
    return {
        **_person(account),
        "in_person": caller.in_person,
        "has_password": account.password_hash is not None,
        "csrf": caller.csrf or None,
        "project": caller.project,
    }


async def listed(context: Context, caller: Caller, window: Window) -> Page[Person]:
    """Everyone may see their colleagues, whom they name as approvers and readers."""
    query = select(users) if caller.is_admin else select(users).where(users.c.disabled_at.is_(None))
    rows, cursor = await context.store.read(window.by_name, query, users.c.name)
    return {"items": [_person(row) for row in rows], "next_cursor": cursor}


async def change(context: Context, caller: Caller, name: str, wanted: PersonChange) -> Person:
    caller.must_be_admin("change a person")
    return await context.change(_change, caller, name, wanted, bool(context.parts.settings.admin_token))


def record(
    connection: Connection, caller: Caller, action: str, name: str, detail: Any, news: str = ""
) -> None:
    """Admins hear the `news` of a way in that a token made, so that a stolen one cannot do it quietly."""
    now = time.time()
    change = audit.Change(action, "person", name, detail | {"in_person": caller.in_person})
    audit.record(connection, caller.name, now, [change])
    if news and not caller.in_person:
        told = Told(
            id=ids.fresh(),
            kind="access_granted",
            at=now,
            title=f"An API token of {caller.name} {news}",
            detail="If nobody meant this, disable that person and revoke the token.",
            path="/settings/people",
            admins=True,
        )
        outbox.send(connection, topics.RUNS, told)


def _change(connection: Connection, caller: Caller, name: str, wanted: PersonChange, keep: bool) -> Person:
    take_turn(connection)
    now, before = time.time(), accounts.find(connection, name)
    role = wanted.role or before.role
    disabled = bool(before.disabled_at) if wanted.disabled is None else wanted.disabled
    if wanted.may_investigate and role != ADMIN:
        raise unacceptable("may_investigate", "only an admin can be given this")
    if disabled or role != ADMIN:
        _refuse_if_needed(connection, before, keep_founder=keep)
    investigates = before.may_investigate if wanted.may_investigate is None else wanted.may_investigate
    after = accounts.alter(
        connection,
        before,
        now,
        role=role,
        disabled_at=(before.disabled_at or now) if disabled else None,
        may_investigate=investigates and role == ADMIN,
    )
    if disabled:
        accounts.shut_out(connection, after.id)
        connection.execute(delete(api_tokens).where(api_tokens.c.user_id == after.id))
        if after.email and not before.disabled_at:
            approvers.report_unanswerable(connection, after.email, now)
    if changed := dict(_person(after).items() - _person(before).items()):
        promoted = role == ADMIN and not disabled and changed.keys() & {"role", "status"}
        record(
            connection, caller, "update", after.name, changed, f"made {after.name} an admin" * bool(promoted)
        )
    return _person(after)


def _refuse_if_needed(connection: Connection, account: Account, *, keep_founder: bool) -> None:
    if set(connection.scalars(_ACTIVE_ADMINS)) == {account.id}:
        raise Conflict(f"{account.name} is the last admin. Make someone else an admin first.")
    if keep_founder and account.name == FOUNDER:
        raise Conflict("The first admin stays one while the server is started with their API token.")


def _person(account: Account) -> Person:
    return {
        "name": account.name,
        "email": account.email,
        "role": account.role,
        "status": status(account),
        "may_investigate": account.may_investigate,
        "joined_at": time_of(account.joined_at),
    }
