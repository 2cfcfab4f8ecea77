"""Who is asking, and what they may do."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Any, Literal

from cachetools import TTLCache
from fastapi import Request
from sqlalchemy import ColumnElement, Connection, Row, bindparam, select, true, update

from firelane_api import forgery
from firelane_api.errors import Forbidden, NotFound, Unauthenticated
from firelane_contracts import ids
from firelane_contracts.definitions import DEFAULT_PROJECT
from firelane_contracts.rules import Rules
from firelane_platform.database.sql import among
from firelane_platform.outage import Unavailable
from firelane_store import reach
from firelane_store.outbox import Store
from firelane_store.schema.organization import api_tokens, sessions, users

Role = Literal["viewer", "member", "admin"]
VIEWER, MEMBER, ADMIN = "viewer", "member", "admin"

SESSION_COOKIE = "firelane_session"

_REMEMBERED_SECONDS = 1
_LAST_USE_SECONDS = 60
_NOTING_SECONDS = 0.25
_RUNNERS = {
    "admins": "an admin",
    "maintainers": "an admin or a maintainer",
    "members": "an admin or a member",
}

_ENABLED = select(users).where(users.c.disabled_at.is_(None))
_HOLDER = (
    _ENABLED.add_columns(api_tokens.c.expires_at, api_tokens.c.last_used_at)
    .join(api_tokens)
    .where(api_tokens.c.lookup == bindparam("lookup"))
)
_SIGNED_IN = (
    _ENABLED.add_columns(sessions.c.expires_at).join(sessions).where(sessions.c.lookup == bindparam("lookup"))
)


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    name: str
    """Unique and for ever: their address, or `admin` for the first admin."""
    role: str
    in_person: bool = False
    """Signed in from a browser, as opposed to holding an API token."""
    email: str | None = None
    csrf: str = ""
    """What a form of their session sends back as `csrf`, or a script as `X-CSRF-Token`."""
    may_investigate: bool = False
    reads: frozenset[str] = frozenset()
    edits: frozenset[str] = frozenset()
    """Projects. An admin needs neither set."""
    project: str = DEFAULT_PROJECT
    """Where what they make goes unless they name a project: a member's own, or else the default one."""
    credential: str = ""
    """The lookup of their token or session."""

    @property
    def is_admin(self) -> bool:
        return self.role == ADMIN

    def may_read(self, project: str) -> bool:
        return self.is_admin or project in self.reads

    def may_edit(self, project: str) -> bool:
        return self.is_admin or project in self.edits

    def readable(self, project: ColumnElement[str]) -> ColumnElement[bool]:
        """Keeps a query to the rows whose project they may read."""
        return true() if self.is_admin else among(project, self.reads)

    def must_read(self, project: str, kind: str, name: str) -> None:
        """What they cannot reach does not exist for them."""
        if not self.may_read(project):
            raise NotFound(kind, name)

    def must_edit(self, project: str, kind: str, name: str) -> None:
        self.must_read(project, kind, name)
        if not self.may_edit(project):
            raise Forbidden(f"Only an admin or a maintainer of {project!r} may change the {kind} {name!r}.")

    def must_be_admin(self, to: str) -> None:
        if not self.is_admin:
            raise Forbidden(f"Only an admin may {to}.")

    def must_be_in_person(self, to: str) -> None:
        if not self.in_person:
            raise Forbidden(f"Only a person signed in to the console may {to}, never an API token.")

    def may_run(self, project: str, rules: Rules) -> bool:
        """By hand: Run now, a direct start, a rerun or a backfill."""
        if rules.run_by_hand == "members":
            return self.role != VIEWER and self.may_read(project)
        return self.may_edit(project) if rules.run_by_hand == "maintainers" else self.is_admin

    def must_run(self, project: str, kind: str, name: str, rules: Rules) -> None:
        self.must_read(project, kind, name)
        if not self.may_run(project, rules):
            raise Forbidden(f"Only {_RUNNERS[rules.run_by_hand]} may run the {kind} {name!r} by hand.")


class Callers:
    def __init__(self, store: Store, public_url: str = "") -> None:
        self._store = store
        self._public_url = public_url
        self.forget()

    def forget(self) -> None:
        """A new cache, so that an answer still on its way from the database lands in the old one."""
        self._recent: TTLCache[str, Caller] = TTLCache(1024, _REMEMBERED_SECONDS)

    async def of(self, request: Request) -> Caller:
        """Raises Unauthenticated, or Forbidden for a change that another site may have asked for."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and token.strip():
            return await self._holder(ids.lookup(token.strip()))
        if not (session := request.cookies.get(SESSION_COOKIE)):
            raise Unauthenticated("Sign in, or send an API token as `Authorization: Bearer TOKEN`.")
        caller = await self._store.read(_signed_in, session)
        await forgery.refuse_forged(request, caller.csrf, self._public_url)
        return caller

    async def _holder(self, lookup: str) -> Caller:
        recent = self._recent
        if (caller := recent.get(lookup)) is None:
            caller, last_used = await self._store.read(_holder, lookup)
            recent[lookup] = caller
            if time.time() - last_used > _LAST_USE_SECONDS:
                await self._note_use(lookup)
        return caller

    async def _note_use(self, lookup: str) -> None:
        """Reading must work while the database takes no writes."""
        used = update(api_tokens).where(api_tokens.c.lookup == lookup).values(last_used_at=time.time())
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_NOTING_SECONDS):
                await self._store.write(lambda connection: connection.execute(used).close())


def as_caller(connection: Connection, user: Row[*tuple[Any, ...]], **how: Any) -> Caller:
    """`user` is a row of `users`."""
    reads, edits = ((), ()) if user.role == ADMIN else reach.of(connection, user.id)
    editing = frozenset(edits if user.role == MEMBER else ())
    return Caller(
        user.id,
        user.name,
        user.role,
        email=user.email,
        may_investigate=user.may_investigate and user.role == ADMIN,
        reads=frozenset(reads),
        edits=editing,
        project=user.home if user.role == MEMBER and user.home else DEFAULT_PROJECT,
        **how,
    )


def _holder(connection: Connection, lookup: str) -> tuple[Caller, float]:
    user = connection.execute(_HOLDER, {"lookup": lookup}).first()
    if user is None or (user.expires_at and user.expires_at < time.time()):
        raise Unauthenticated("The API token is not valid.")
    return as_caller(connection, user, credential=lookup), user.last_used_at or 0


def _signed_in(connection: Connection, session: str) -> Caller:
    lookup = ids.lookup(session)
    user = connection.execute(_SIGNED_IN, {"lookup": lookup}).first()
    if user is None or user.expires_at < time.time():
        raise Unauthenticated("The session has ended. Sign in again.")
    return as_caller(connection, user, credential=lookup, in_person=True, csrf=forgery.token_for(session))
