"""Groups: people who are given projects together."""

import time
from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import Connection, delete, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound, unacceptable
from firelane_api.operations.defined import take_turn
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.people import accounts
from firelane_contracts.model import Model
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import among, upsert
from firelane_store import audit
from firelane_store.schema.organization import group_members, groups, project_groups, users

_JOIN = inserts(group_members)


class Group(TypedDict):
    name: str
    members: list[str]


class Membership(Model):
    members: list[str] = Field([], max_length=10_000)
    """Everyone in it, by address."""


async def listed(context: Context, caller: Caller, window: Window) -> Page[Group]:
    def read(connection: Connection) -> Page[Group]:
        rows, cursor = window.by_name(connection, select(groups), groups.c.name)
        return {"items": _groups(connection, [row.name for row in rows]), "next_cursor": cursor}

    return await context.store.read(read)


async def put(context: Context, caller: Caller, name: str, membership: Membership) -> Group:
    caller.must_be_admin("change a group")
    if name.lower() == accounts.FOUNDER:
        raise unacceptable("name", "that is the name of the first admin")
    return await context.change(_put, caller, name, membership.members)


async def remove(context: Context, caller: Caller, name: str) -> Group:
    caller.must_be_admin("delete a group")
    return await context.change(_remove, caller, name)


def _put(connection: Connection, caller: Caller, name: str, members: list[str]) -> Group:
    take_turn(connection)
    now, people = time.time(), set()
    for member in members:
        if (account := accounts.look_up(connection, member)) is None:
            raise unacceptable("members", f"there is no person {member[:100]!r}; invite them first")
        people.add(account.id)
    connection.execute(upsert(connection, groups).values(name=name, created_at=now).on_conflict_do_nothing())
    connection.execute(delete(group_members).where(group_members.c.group_name == name))
    _JOIN(connection, [{"group_name": name, "user_id": person} for person in people])
    (group,) = _groups(connection, [name])
    audit.record(
        connection, caller.name, now, [audit.Change("set", "group", name, {"members": group["members"]})]
    )
    return group


def _remove(connection: Connection, caller: Caller, name: str) -> Group:
    take_turn(connection)
    (group,) = _groups(connection, [name])
    for table in (group_members, project_groups):
        connection.execute(delete(table).where(table.c.group_name == name))
    if not connection.execute(delete(groups).where(groups.c.name == name)).rowcount:
        raise NotFound("group", name)
    audit.record(connection, caller.name, time.time(), [audit.Change("delete", "group", name)])
    return group


def _groups(connection: Connection, names: Sequence[str]) -> list[Group]:
    members: dict[str, list[str]] = {name: [] for name in names}
    query = select(group_members.c.group_name, users.c.name).join(users).order_by(users.c.name)
    for group, person in connection.execute(query.where(among(group_members.c.group_name, list(names)))):
        members[group].append(person)
    return [{"name": name, "members": people} for name, people in members.items()]
