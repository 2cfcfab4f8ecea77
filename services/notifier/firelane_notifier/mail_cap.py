"""At most one mail a day for each automation. Callers hold the lock of the email channel."""

from typing import Any

from sqlalchemy import Connection, Row, delete, exists, select, update

from firelane_notifier import subjects
from firelane_notifier.alert import Alert
from firelane_notifier.memory import DAY, set_marks
from firelane_store.schema.alerts import alert_marks, failure_queue, incidents, pending_alerts
from firelane_store.schema.runs import failing

_RETIRED = ("cancelled", "archived", "trashed")


def name(alert: Alert) -> str | None:
    # A pause follows the failure that used up the day's mail, and the next one needs somebody to resume.
    if alert.personal or alert.kind == "auto_paused":
        return None
    # Any stranger can be refused, and must not be able to use up the mail that a failure needs.
    group = "refusal-mail" if alert.kind == "sender_refused" else "mail"
    return f"{group}/{alert.definition or alert.kind}"


def lets_through(connection: Connection, row: Row[Any], alert: Alert, now: float) -> bool:
    """Take the cap for this pending mail; or else hold it until the cap lifts, or drop it if it is stale.

    Each attempt takes it anew, so the day counts from the delivery however long the server was down.
    """
    last = connection.execute(select(alert_marks).where(alert_marks.c.name == row.cap)).first()
    lifts = last.at + DAY if last and last.holder != row.id else now
    this = pending_alerts.c.seq == row.seq
    if (row.held or lifts > now) and not _still_holds(connection, alert):
        connection.execute(delete(pending_alerts).where(this))
        return False
    if lifts > now:
        connection.execute(update(pending_alerts).where(this).values(held=True, due_at=lifts))
        return False
    set_marks(connection, {row.cap: now}, holder=row.id)
    return True


def release(connection: Connection, holder: str, alert: Alert) -> None:
    """Undo `lets_through` for a mail that was not sent after all."""
    connection.execute(
        delete(alert_marks).where(alert_marks.c.name == name(alert), alert_marks.c.holder == holder)
    )


def _still_holds(connection: Connection, alert: Alert) -> bool:
    # Dead letters have no end to wait for, and each hour's would queue up to be mailed on a day of its own.
    subject = alert.definition and subjects.load(connection, [alert.definition]).get(alert.definition)
    if not subject or subject.status in _RETIRED:
        return False
    if alert.incident is None:
        return True
    abandoned = exists().where(
        failure_queue.c.incident == alert.incident, failure_queue.c.status == "abandoned"
    )
    if alert.kind == "run_failed":
        # The runner's own count, which is right even while the recovery is still on the topic.
        lasts = exists().where(failing.c.definition_id == subject.id, failing.c.incident == alert.incident)
    else:
        lasts = exists().where(incidents.c.id == alert.incident, incidents.c.ended_at.is_(None))
    return bool(connection.scalar(select(lasts & ~abandoned)))
