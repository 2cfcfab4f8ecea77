"""Whose inbox an alert goes to, and whose address unless an admin has routed it."""

from collections.abc import Iterator
from functools import cache, cached_property, partial

from sqlalchemy import Connection, bindparam, select

from firelane_contracts.alerts import FOR_APPROVERS
from firelane_notifier.alert import Alert
from firelane_store import reach
from firelane_store.schema.organization import projects, users

_ENABLED = select(users.c.id, users.c.email).where(users.c.disabled_at.is_(None)).order_by(users.c.id)
_PERSON = _ENABLED.where(users.c.id == bindparam("id"))
# An invitation may have gone to the wrong address. The first admin works by token, and need never join.
_ADMINS = _ENABLED.where(users.c.role == "admin", users.c.joined_at.is_not(None) | (users.c.name == "admin"))
_OWNER = _ENABLED.join(projects, projects.c.owner == users.c.id).where(projects.c.name == bindparam("name"))


class People:
    """For one transaction, in which it asks about each person and project once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._person = cache(lambda id: connection.execute(_PERSON, {"id": id}).first())
        self._readers = cache(partial(reach.readers, connection))
        self._maintainers = cache(partial(_owner_and_maintainers, connection))

    @cached_property
    def admins(self) -> list[str]:
        return list(self._connection.scalars(_ADMINS))

    def maintainers(self, project: str | None) -> list[str]:
        """Its owner among them."""
        return self._maintainers(project) if project else []

    def may_hear(self, person: str, alert: Alert) -> bool:
        if alert.project is None or alert.kind in FOR_APPROVERS:
            return self._person(person) is not None
        return person in self.admins or person in self._readers(alert.project)

    def inboxes(self, alert: Alert) -> set[str]:
        first: list[str] = next(filter(None, self._in_turn(alert)), []) if alert.person else []
        return {*first, *(self.admins if alert.for_admins else ())}

    def addresses(self, alert: Alert) -> list[str]:
        if alert.address:
            return [alert.address]
        for some in self._in_turn(alert):
            if found := [row.email for row in map(self._person, some) if row and row.email]:
                return found
        return []

    def _in_turn(self, alert: Alert) -> Iterator[list[str]]:
        """Whom it concerns most, and then who stands in for them."""
        if alert.person and self.may_hear(alert.person, alert):
            yield [alert.person]
        if not alert.personal:
            yield self.maintainers(alert.project)
            yield self.admins


def _owner_and_maintainers(connection: Connection, project: str) -> list[str]:
    return sorted({*connection.scalars(_OWNER, {"name": project}), *reach.maintainers(connection, project)})
