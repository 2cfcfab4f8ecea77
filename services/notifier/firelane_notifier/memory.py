"""What keeps a repeated event from being news: the ids dealt with, and when things last happened."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from firelane_platform.database.bulk import inserts, overwrite
from firelane_platform.database.sql import among, lock
from firelane_store.schema.alerts import alert_marks, alerted

DAY = 86_400
HORIZON = "horizon"
"""The mark before which ids have been pruned. An earlier event cannot be told from a repeat, so it is one."""

_MARKS = select(alert_marks.c.name, alert_marks.c.at).where(among(alert_marks.c.name, "names"))
_KNOWN = select(alerted.c.id).where(among(alerted.c.id, "ids"))
_SAVE_MARKS = overwrite(alert_marks)
_REMEMBER = inserts(alerted)


def marks(connection: Connection, names: Iterable[str]) -> dict[str, float]:
    return {name: at for name, at in connection.execute(_MARKS, {"names": set(names)})}


def set_marks(connection: Connection, times: Mapping[str, float], holder: str | None = None) -> None:
    _SAVE_MARKS(connection, [{"name": name, "at": at, "holder": holder} for name, at in times.items()])


class Memory:
    """Holds off every other notifier's decisions until the transaction ends."""

    def __init__(self, connection: Connection) -> None:
        lock(connection, "alerts", ["deciding"])
        self._connection = connection
        self.horizon = marks(connection, [HORIZON]).get(HORIZON, 0.0)

    def fresh(self, times: Mapping[str, float]) -> set[str]:
        """The ids that are met for the first time, which they never are again."""
        new = {id for id, at in times.items() if at >= self.horizon}
        if new:
            new -= set(self._connection.scalars(_KNOWN, {"ids": new}))
            _REMEMBER(self._connection, [{"id": id, "at": times[id]} for id in new])
        return new

    def first_within(self, seconds: float, name: str, now: float) -> bool:
        """True at most once in any `seconds`, for each `name`."""
        last = marks(self._connection, [name]).get(name)
        if last is not None and now < last + seconds:
            return False
        set_marks(self._connection, {name: now})
        return True
