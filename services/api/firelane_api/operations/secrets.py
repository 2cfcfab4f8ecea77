"""Secrets: written, listed by name, and never read back."""

import time
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, delete, select
from typing_extensions import TypedDict

from firelane_api.callers import ADMIN, Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations import projects, secret_names
from firelane_api.operations.defined import take_turn
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_contracts.entries import Removed, SecretEntry, key_of
from firelane_contracts.model import Model, Name
from firelane_contracts.moments import rfc3339
from firelane_contracts.quantities import Duration
from firelane_platform.database.bulk import overwrite
from firelane_store import audit, catalog, reach
from firelane_store.schema.organization import secrets, users

_SAVE = overwrite(secrets)


class NewSecret(Model):
    value: str = Field(min_length=1, max_length=65_536)
    project: Name | None = None
    """Default: where the secret is already, or else a member's own project, or the default one."""
    grace: Duration | None = None
    """How long signatures made with the previous value still verify."""


class Secret(TypedDict):
    name: str
    project: str
    updated_at: Time
    grace_until: Time | None


async def put(context: Context, caller: Caller, name: str, new: NewSecret) -> Secret:
    return await context.change(_put, caller, name, new, context.parts.vault.seal(new.value))


async def listed(context: Context, caller: Caller, window: Window, project: str | None) -> Page[Secret]:
    query = select(secrets).where(secrets.c.project == project) if project else select(secrets)
    query = query.where(caller.readable(secrets.c.project))
    rows, cursor = await context.store.read(window.by_name, query, secrets.c.name)
    return {"items": [_secret(row._asdict()) for row in rows], "next_cursor": cursor}


async def remove(context: Context, caller: Caller, name: str) -> Secret:
    return await context.change(_remove, caller, name)


def _put(connection: Connection, caller: Caller, name: str, new: NewSecret, sealed: str) -> Secret:
    take_turn(connection)
    now = time.time()
    old = connection.execute(select(secrets).where(secrets.c.name == name)).first()
    project = (
        _home(connection, caller, name, old.project, new.project) if old else new.project or caller.project
    )
    projects.ensure(connection, caller, project, now)
    if not old:
        secret_names.refuse_if_awaited(connection, caller, name, project)
    values = {
        "name": name,
        "project": project,
        "value": sealed,
        "old_value": old.value if old and new.grace else None,
        "old_value_until": now + new.grace.seconds if old and new.grace else None,
    }
    row = {**values, "owner": old.owner if old else caller.id, "updated_at": now}
    _SAVE(connection, [row])
    catalog.publish(connection, [SecretEntry.model_validate({"key": key_of("secret", name), **values})])
    change = audit.Change("update" if old else "create", "secret", name, {"grace": new.grace})
    audit.record(connection, caller.name, now, [change])
    return _secret(row)


def _home(connection: Connection, caller: Caller, name: str, home: str, named: str | None) -> str:
    if not caller.may_read(home):
        raise secret_names.taken(name)
    if named not in (None, home):
        raise Conflict(f"The secret {name!r} belongs to the project {home!r}.")
    # A member could take a likely name, and wait for an admin to put the real value in it.
    if named is None and caller.is_admin and not projects.find(connection, caller, home)["shared"]:
        theirs = users.c.id.in_(reach.maintainers(connection, home)) & (users.c.role != ADMIN)
        if connection.scalar(select(users.c.id).where(theirs).limit(1)):
            raise Conflict(f"The secret {name!r} is in a member's project. To replace it, name {home!r}.")
    return home


def _remove(connection: Connection, caller: Caller, name: str) -> Secret:
    take_turn(connection)
    row = connection.execute(delete(secrets).where(secrets.c.name == name).returning(secrets)).first()
    if row is None:
        raise NotFound("secret", name)
    caller.must_edit(row.project, "secret", name)
    catalog.publish(connection, [Removed(key=key_of("secret", name))])
    audit.record(connection, caller.name, time.time(), [audit.Change("delete", "secret", name)])
    return _secret(row._asdict())


def _secret(row: dict[str, Any]) -> Secret:
    until = row["old_value_until"]
    return {
        "name": row["name"],
        "project": row["project"],
        "updated_at": rfc3339(row["updated_at"]),
        "grace_until": time_of(until if until and until > time.time() else None),
    }
