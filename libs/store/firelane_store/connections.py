"""A connection with its app, and whether the app still takes its credential."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from firelane_contracts import apps, ids, jsontext, topics
from firelane_contracts.definitions import connections as defined
from firelane_contracts.definitions.apps import App
from firelane_contracts.events import Told
from firelane_platform.database.sql import among, upsert
from firelane_store import outbox, resources
from firelane_store.resources import Resource
from firelane_store.schema.connections import refused_connections as refused
from firelane_store.schema.organization import secrets


class Refusal(NamedTuple):
    cause: str
    at: float


class Linked(NamedTuple):
    resource: Resource[defined.Connection]
    app: App
    trusts_app: bool
    credential: str
    """Changes with the definition and with each of its secrets."""
    refusal: Refusal | None

    def settled(self) -> defined.Connection:
        """Raises ValueError."""
        return self.resource.definition.settled(self.app, self.trusts_app)


def find(connection: Connection, name: str) -> Linked | None:
    """None also if its app is gone, or out of its project's reach."""
    resource = resources.find(connection, defined.Connection, name)
    if resource is None:
        return None
    query = select(secrets.c.project, secrets.c.updated_at).where(
        among(secrets.c.name, resource.definition.secrets())
    )
    stored = connection.execute(query).all()
    if (app := _app(connection, resource, {one.project for one in stored})) is None:
        return None
    credential = ids.derived(resource.version, *sorted(one.updated_at for one in stored))
    row = connection.execute(
        select(refused.c.cause, refused.c.at).where(
            refused.c.id == resource.id, refused.c.credential == credential
        )
    ).first()
    return Linked(resource, *app, credential, Refusal(*row) if row else None)


def note_refused(connection: Connection, linked: Linked, cause: str) -> None:
    """Tells its owner, unless this credential is known to be refused already."""
    resource, now, cause = linked.resource, time.time(), jsontext.printable(cause, 500)
    values = {"credential": linked.credential, "cause": cause, "at": now}
    noting = upsert(connection, refused).values(id=resource.id, **values)
    noting = noting.on_conflict_do_update(
        index_elements=["id"], set_=values, where=refused.c.credential != linked.credential
    )
    if connection.scalar(noting.returning(refused.c.id)) is None:
        return
    told = Told(
        id=ids.derived(resource.id, "unauthorized", now),
        kind="connection_unauthorized",
        at=now,
        title=f"The connection {resource.name} needs authorizing again",
        detail=f"Steps that use it fail until then. {cause}",
        path="/connections",
        people=[resource.owner],
        definition=resource.id,
    )
    outbox.send(connection, topics.RUNS, told)


def note_accepted(connection: Connection, linked: Linked) -> None:
    connection.execute(delete(refused).where(refused.c.id == linked.resource.id))


def _app(
    connection: Connection, resource: Resource[defined.Connection], homes: set[str]
) -> tuple[App, bool] | None:
    """`homes` are the projects of the connection's secrets."""
    name = resource.definition.app
    if name in apps.shipped_names():
        return apps.shipped(name), True
    own = resources.find(connection, App, name)
    if own is None or not own.serves(resource.project):
        return None
    return own.definition, {resource.project, *homes} == {own.project}
