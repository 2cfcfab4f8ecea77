"""What a deployment has from its first start: an admin, the default project and the rules."""

import logging
import time

from sqlalchemy import Connection, delete, insert, select, update

from firelane_api.callers import ADMIN
from firelane_api.operations import projects, settings
from firelane_api.operations.defined import take_turn
from firelane_api.operations.people.accounts import FOUNDER
from firelane_api.operations.people.tokens import CONFIGURED, revoke_made_with
from firelane_contracts import ids
from firelane_contracts.definitions import DEFAULT_PROJECT
from firelane_contracts.entries import Removed, key_of
from firelane_contracts.rules import Rules
from firelane_platform.settings import Settings
from firelane_store import audit, catalog
from firelane_store.schema.organization import api_tokens, users

log = logging.getLogger(__name__)


def bootstrap(connection: Connection, given: Settings) -> str:
    """Returns the key by which this database is known on the definitions topic."""
    take_turn(connection)
    now = time.time()
    admin = connection.scalar(select(users.c.id).order_by(users.c.created_at).limit(1))
    if admin is None:
        admin = _found(connection, now)
    if given.admin_email:
        _set_email(connection, admin, given.admin_email.strip().lower())
    if given.admin_token:
        _set_token(connection, admin, ids.lookup(given.admin_token.get_secret_value().strip()), now)
    return key_of("database", admin)


def _found(connection: Connection, now: float) -> str:
    admin = ids.fresh()
    connection.execute(insert(users).values(id=admin, name=FOUNDER, role=ADMIN, created_at=now))
    projects.create(connection, DEFAULT_PROJECT, admin, now, shared=True)
    settings.save(connection, Rules())
    # Only its key matters: see `healing`.
    catalog.publish(connection, [Removed(key=key_of("database", admin))])
    return admin


def _set_email(connection: Connection, admin: str, email: str) -> None:
    if connection.scalar(select(users.c.id).where(users.c.email == email, users.c.id != admin)):
        log.warning("FIRELANE_ADMIN_EMAIL is ignored, since another person has that address")
    else:
        connection.execute(update(users).where(users.c.id == admin).values(email=email))


def _set_token(connection: Connection, admin: str, lookup: str, now: float) -> None:
    if connection.scalar(select(api_tokens.c.lookup).where(api_tokens.c.lookup == lookup)):
        return
    replaced = delete(api_tokens).where(api_tokens.c.user_id == admin, api_tokens.c.name == CONFIGURED)
    revoke_made_with(connection, list(connection.scalars(replaced.returning(api_tokens.c.lookup))))
    connection.execute(
        insert(api_tokens).values(lookup=lookup, user_id=admin, name=CONFIGURED, created_at=now)
    )
    audit.record(connection, audit.FIRELANE, now, [audit.Change("set", "token", CONFIGURED)])
