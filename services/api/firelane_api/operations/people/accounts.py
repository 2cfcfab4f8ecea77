"""The rows of people."""

import re
from itertools import count
from typing import Annotated, Any

from pydantic import AfterValidator
from sqlalchemy import Connection, Row, delete, insert, or_, select, update

from firelane_api.callers import MEMBER
from firelane_api.errors import NotFound
from firelane_api.operations import projects
from firelane_contracts import ids
from firelane_store.schema.organization import links, sessions, users

FOUNDER = "admin"
"""The first admin's name. Every other name has an @, so none is this one or Firelane's own."""

Account = Row[*tuple[Any, ...]]

# ASCII, so that no address can pass for another on a page.
_ADDRESS = re.compile(r"[a-z0-9.!#$%&'*+=?^_`{|}~-]{1,64}@[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63}){0,8}")


def address(text: str) -> str:
    if not (text.isascii() and _ADDRESS.fullmatch(plain := text.strip().lower())):
        raise ValueError(f"{text[:80]!r} is not a mail address such as ann@example.com")
    return plain


Address = Annotated[str, AfterValidator(address)]


def look_up(connection: Connection, name: str) -> Account | None:
    """By name or by address."""
    name = name.strip().lower()
    if not (name.isascii() and name.isprintable()):
        return None
    return connection.execute(select(users).where(or_(users.c.name == name, users.c.email == name))).first()


def find(connection: Connection, name: str) -> Account:
    if (account := look_up(connection, name)) is None:
        raise NotFound("person", name)
    return account


def create(connection: Connection, email: str, role: str, now: float) -> Account:
    """Call `take_turn` first."""
    connection.execute(
        insert(users).values(id=ids.fresh(), name=email, email=email, role=role, created_at=now)
    )
    return alter(connection, find(connection, email), now, role=role)


def alter(connection: Connection, account: Account, now: float, **values: Any) -> Account:
    """Whoever becomes a member gets a private project. Call `take_turn` first."""
    if values.get("role") == MEMBER and not account.home:
        values["home"] = _free_project(connection, account.name)
        projects.create(connection, values["home"], account.id, now, shared=False)
    changing = update(users).where(users.c.id == account.id).values(values)
    return connection.execute(changing.returning(users)).one()


def shut_out(connection: Connection, user: str, *, but: str = "") -> None:
    """End their sessions and void their links."""
    connection.execute(delete(sessions).where(sessions.c.user_id == user, sessions.c.lookup != but))
    connection.execute(delete(links).where(links.c.user_id == user))


def _free_project(connection: Connection, name: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", name.partition("@")[0]).strip("-") or "person"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not projects.exists(connection, name))
