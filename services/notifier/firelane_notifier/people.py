"""Whose inbox an alert goes to, and whose address unless an admin has routed it."""

from collections.abc import Collection, Iterable
from typing import Self

from sqlalchemy import Connection, or_, select

from firelane_contracts.alerts import FOR_APPROVERS
from firelane_notifier.alert import Alert
from firelane_platform.database.sql import among
from firelane_store.schema.organization import projects, users

_PEOPLE = select(users).where(or_(users.c.role == "admin", among(users.c.id, "ids"))).order_by(users.c.id)
_PROJECTS = select(projects).where(among(projects.c.name, "names"))


class People:
    """The admins, and those named or in charge of these projects, as far as they can still be reached."""

    def __init__(
        self, connection: Connection, named: Iterable[str | None], about: Iterable[str | None]
    ) -> None:
        found = connection.execute(_PROJECTS, {"names": set(filter(None, about))}).all()
        self._maintainers: dict[str | None, set[str]] = {row.name: {row.owner} for row in found}
        self._shared = {row.name for row in found if row.shared}
        wanted = set(filter(None, named)).union(*self._maintainers.values())
        rows = connection.execute(_PEOPLE, {"ids": wanted}).all()
        self._emails: dict[str, str | None] = {row.id: row.email for row in rows}
        self.admins: list[str] = [row.id for row in rows if row.role == "admin"]

    @classmethod
    def concerned_by(cls, connection: Connection, alerts: Collection[Alert]) -> Self:
        return cls(connection, (alert.person for alert in alerts), (alert.project for alert in alerts))

    def maintainers(self, project: str | None) -> list[str]:
        """Its owner among them."""
        return sorted(self._maintainers.get(project, set()) & self._emails.keys())

    def may_hear(self, person: str, alert: Alert) -> bool:
        if person not in self._emails:
            return False
        return alert.kind in FOR_APPROVERS or alert.project is None or self._reads(person, alert.project)

    def inboxes(self, alert: Alert) -> set[str]:
        first = next(filter(None, self._in_turn(alert)), []) if alert.person else []
        return {*first, *(self.admins if alert.for_admins else ())}

    def addresses(self, alert: Alert) -> list[str]:
        if alert.address:
            return [alert.address]
        found = ([email for one in some if (email := self._emails[one])] for some in self._in_turn(alert))
        return next(filter(None, found), [])

    def _in_turn(self, alert: Alert) -> list[list[str]]:
        """Whom it concerns most, and then who stands in for them."""
        own = [alert.person] if alert.person and self.may_hear(alert.person, alert) else []
        return [own] if alert.personal else [own, self.maintainers(alert.project), self.admins]

    def _reads(self, person: str, project: str) -> bool:
        return person in self.admins or project in self._shared or person in self.maintainers(project)
