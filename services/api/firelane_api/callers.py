"""Who is asking."""

from dataclasses import dataclass

from cachetools import TTLCache
from sqlalchemy import Connection, select

from firelane_api.errors import Forbidden, Unauthenticated
from firelane_contracts import ids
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

    def must_be_admin(self, to: str) -> None:
        if self.role != ADMIN:
            raise Forbidden(f"Only an admin may {to}.")


class Callers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: TTLCache[str, Caller] = TTLCache(1024, _REMEMBERED_SECONDS)

    async def authenticate(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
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
