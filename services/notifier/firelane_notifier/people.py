"""Whose inbox an alert goes to, and whose address unless an admin has routed it."""

from collections.abc import Iterable

from sqlalchemy import Connection, or_, select

from firelane_notifier.alert import Alert
from firelane_platform.database.sql import among
from firelane_store.schema.organization import users

_PEOPLE = select(users).where(or_(users.c.role == "admin", among(users.c.id, "ids"))).order_by(users.c.id)


class People:
    def __init__(self, connection: Connection, alerts: Iterable[Alert]) -> None:
        rows = connection.execute(_PEOPLE, {"ids": {alert.person for alert in alerts if alert.person}}).all()
        self._emails: dict[str | None, str | None] = {row.id: row.email for row in rows}
        self._admins: list[str] = [row.id for row in rows if row.role == "admin"]

    def inboxes(self, alert: Alert) -> set[str]:
        admins = self._admins if alert.for_admins else []
        return {user for user in (alert.person, *admins) if user and user in self._emails}

    def addresses(self, alert: Alert) -> list[str]:
        if own := self._emails.get(alert.person):
            return [own]
        return [email for admin in self._admins if (email := self._emails[admin])]
