"""Who is asking."""

from dataclasses import dataclass

from cachetools import TTLCache
from fastapi import Request
from sqlalchemy import ColumnElement, Connection, select, true

from firelane_api.errors import Forbidden, NotFound, Unauthenticated
from firelane_contracts import ids
from firelane_platform.database.sql import among
from firelane_store.outbox import Store
from firelane_store.schema.organization import api_tokens, users

ADMIN = "admin"

_REMEMBERED_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    name: str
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

    def may_read(self, project: str) -> bool:
        return self.role == ADMIN or project in self.reads

    def may_edit(self, project: str) -> bool:
        return self.role == ADMIN or project in self.edits

    def readable(self, project: ColumnElement[str]) -> ColumnElement[bool]:
        """Keeps a query to the rows whose project they may read."""
        return true() if self.role == ADMIN else among(project, self.reads)

    def must_read(self, project: str, kind: str, name: str) -> None:
        """What they cannot reach does not exist for them."""
        if not self.may_read(project):
            raise NotFound(kind, name)

    def must_edit(self, project: str, kind: str, name: str) -> None:
        self.must_read(project, kind, name)
        if not self.may_edit(project):
            raise Forbidden(f"Only an admin or a maintainer of {project!r} may change the {kind} {name!r}.")

    def must_be_admin(self, to: str) -> None:
        if self.role != ADMIN:
            raise Forbidden(f"Only an admin may {to}.")


class Callers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: TTLCache[str, Caller] = TTLCache(1024, _REMEMBERED_SECONDS)

    async def of(self, request: Request) -> Caller:
        """Raises Unauthenticated."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthenticated("Send an API token as `Authorization: Bearer TOKEN`.")
        lookup = ids.lookup(token.strip())
        if (caller := self._recent.get(lookup)) is None:
            caller = self._recent[lookup] = await self._store.read(_holder, lookup)
        return caller


def _holder(connection: Connection, lookup: str) -> Caller:
    query = select(users.c.id, users.c.name, users.c.role).join(api_tokens)
    user = connection.execute(query.where(api_tokens.c.lookup == lookup)).first()
    if user is None:
        raise Unauthenticated("The API token is not valid.")
    return Caller(*user)
