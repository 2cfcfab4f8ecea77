"""Finding definitions by name."""

from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Row, bindparam, select

from firelane_api.callers import Caller
from firelane_api.errors import NotFound
from firelane_contracts import jsontext
from firelane_contracts.definitions import RESOURCES
from firelane_contracts.model import Kind, Model
from firelane_contracts.plans import Plan
from firelane_platform.database.sql import lock
from firelane_store import lifecycle, resources
from firelane_store.lifecycle import AutomationState
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import users

WITH_CONTENT = (
    select(definitions, versions.c.content, users.c.name.label("owner_name"))
    .join(versions, CURRENT)
    .join(users, users.c.id == definitions.c.owner)
)
"""Each definition with its present version."""

_BY_NAME = WITH_CONTENT.where(
    definitions.c.kind == bindparam("kind"), definitions.c.name == bindparam("name")
)


def take_turn(connection: Connection) -> None:
    """Changes to what exists, and to the rules on it, go one at a time. Call this before any row lock."""
    lock(connection, "definitions", [""])


def named(kind: Kind, name: str) -> ColumnElement[bool]:
    return (definitions.c.kind == kind) & (definitions.c.name == name)


def written(kind: Kind, content: bytes) -> Any:
    """What the author of a version wrote."""
    value = jsontext.loads(content)
    return value if kind in RESOURCES else value[kind]


def model(kind: Kind, content: bytes) -> Model:
    """The same, read."""
    if kind in RESOURCES:
        return resources.decoded(RESOURCES[kind], content)
    return cast(Model, getattr(Plan.decode(content), kind))


def find(connection: Connection, kind: Kind, name: str) -> Row[*tuple[Any, ...]]:
    """Only automations are found in the trash, since only they are restored by name."""
    row = connection.execute(_BY_NAME, {"kind": kind, "name": name}).first()
    if row is None or (row.trashed_at and kind != "automation"):
        raise NotFound(kind, name)
    return row


def automation(connection: Connection, name: str, *, lock: bool = True) -> AutomationState:
    found = lifecycle.load(connection, named("automation", name), lock=lock)
    if not found:
        raise NotFound("automation", name)
    return found[0]


def find_for(
    connection: Connection, caller: Caller, kind: Kind, name: str, *, edit: bool = False
) -> Row[*tuple[Any, ...]]:
    """As `find`, for someone who must be able to read it or, with `edit`, to change it."""
    row = find(connection, kind, name)
    (caller.must_edit if edit else caller.must_read)(row.project, kind, name)
    return row


def automation_to_edit(connection: Connection, caller: Caller, name: str) -> AutomationState:
    state = automation(connection, name)
    caller.must_edit(state.plan.project, "automation", name)
    return state
