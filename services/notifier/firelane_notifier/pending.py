"""Alerts on their way out. Each is a row until it is delivered, leased to one notifier at a time."""

from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from firelane_contracts import ids
from firelane_contracts.alerts import RECOVERIES, Channel
from firelane_notifier import mail_cap, subjects
from firelane_notifier.alert import Alert
from firelane_notifier.channels import Delivery, Undelivered
from firelane_notifier.people import People
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import lock
from firelane_store.schema.alerts import pending_alerts as pending
from firelane_store.sequence import next_seq

_LOOKED_AT_PER_CLAIM = 20
_HELD_BACK = "\n\nThis mail was held back by the limit of one a day, and the trouble has not ended since."
_ADD = inserts(pending)
_earlier = pending.alias("earlier")
_NEXT = (
    select(pending)
    .where(~exists().where(_earlier.c.id == pending.c.follows))
    .order_by(pending.c.due_at, pending.c.seq)
    .limit(_LOOKED_AT_PER_CLAIM)
)


def add(connection: Connection, outgoing: list[tuple[Alert, Channel]], now: float) -> None:
    rows = []
    for alert, channel in outgoing:
        opening = ids.derived(alert.incident, channel) if alert.incident else None
        recovery = alert.kind in RECOVERIES
        rows.append(
            {
                **dict.fromkeys(pending.c.keys()),
                "seq": next_seq(),
                "id": opening if opening and not recovery else ids.derived(alert.id, channel),
                "channel": channel,
                "alert": alert.model_dump_json().encode(),
                "incident": alert.incident,
                "follows": opening if recovery else None,
                "cap": mail_cap.name(alert) if channel == "email" else None,
                "held": False,
                "due_at": now,
                "attempts": 0,
            }
        )
    _ADD(connection, rows)


def claim(connection: Connection, channel: Channel, now: float, lease: float) -> Delivery | float | None:
    """The next alert to send; or else when to ask again, if anything is pending."""
    lock(connection, "alert channels", [channel])
    rows = connection.execute(_NEXT.where(pending.c.channel == channel)).all()
    for row in rows:
        if row.due_at > now:
            return float(row.due_at)
        alert = Alert.model_validate_json(row.alert)
        if row.cap and not mail_cap.lets_through(connection, row, alert, now):
            continue
        taken = {"due_at": now + lease, "attempts": row.attempts + 1, "held": False}
        if row.held:
            alert.detail += _HELD_BACK
            taken["alert"] = alert.model_dump_json().encode()
        if connection.execute(update(pending).where(pending.c.seq == row.seq).values(taken)).rowcount:
            addresses = People(connection).addresses(alert) if channel == "email" else []
            remaining = (row.remaining or "").splitlines()
            alert = _up_to_date(connection, alert, now)
            return Delivery(row.id, channel, row.attempts + 1, alert, addresses, remaining)
    return now if rows else None


def _up_to_date(connection: Connection, alert: Alert, now: float) -> Alert:
    """It may have waited a day, in which slots pass and automations are paused."""
    if alert.kind != "run_failed" or alert.definition is None:
        return alert
    subject = subjects.load(connection, [alert.definition]).get(alert.definition)
    return alert.model_copy(update={"next_due": subject.next_due(now) if subject else None})


def _still_ours(delivery: Delivery) -> ColumnElement[bool]:
    return (pending.c.id == delivery.id) & (pending.c.attempts == delivery.attempt)


def extend(connection: Connection, delivery: Delivery, until: float) -> None:
    connection.execute(update(pending).where(_still_ours(delivery)).values(due_at=until))


def postpone(connection: Connection, delivery: Delivery, until: float, failure: Undelivered) -> None:
    if failure.lasting and not failure.remaining:
        # It may be this one's text that is refused, which must not keep every later mail back.
        _release_cap(connection, delivery)
    changes: dict[str, object] = {"due_at": until, "error": str(failure)}
    if failure.remaining:
        # A mail that some have got has been counted, and must not keep the cap from them while one is away.
        changes |= {"remaining": "\n".join(failure.remaining), "cap": None}
    connection.execute(update(pending).where(_still_ours(delivery)).values(changes))


def remove(connection: Connection, delivery: Delivery, sent: bool) -> None:
    if not sent:
        _release_cap(connection, delivery)
    connection.execute(delete(pending).where(pending.c.id == delivery.id))


def _release_cap(connection: Connection, delivery: Delivery) -> None:
    if delivery.channel == "email" and mail_cap.name(delivery.alert) and not delivery.remaining:
        lock(connection, "alert channels", [delivery.channel])
        mail_cap.release(connection, delivery.id, delivery.alert)
