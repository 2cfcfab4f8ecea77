"""Auto-pauses, and the outages of mailboxes."""

from collections.abc import Iterator

from sqlalchemy import Connection

from firelane_contracts.events import Notice
from firelane_notifier import incidents, subjects
from firelane_notifier.alert import Alert
from firelane_notifier.incidents import Incident
from firelane_notifier.memory import Memory
from firelane_notifier.subjects import Subject
from firelane_platform.database.sql import among
from firelane_store.schema import alerts as tables


def decide(connection: Connection, memory: Memory, notices: list[Notice], now: float) -> list[Alert]:
    about = subjects.load(connection, (notice.definition for notice in notices))
    outages = incidents.load(connection, among(tables.incidents.c.id, [notice.id for notice in notices]))
    alerts: list[Alert] = []
    for notice in notices:
        subject = about.get(notice.definition)
        if subject is None or notice.at < memory.horizon:
            continue
        if notice.kind == "auto_paused":
            alerts.append(_auto_pause(subject, notice))
        else:
            first = Incident(notice.id, "mailbox_unhealthy", subject.id, notice.at)
            alerts += _advance(outages.setdefault(notice.id, first), subject, notice)
    incidents.save(connection, outages.values())
    return alerts


def _auto_pause(subject: Subject, notice: Notice) -> Alert:
    detail = (
        f"Firelane paused {subject.name} at {subject.time(notice.at)}. {notice.detail}\n\n"
        f"Nothing runs until you fix the cause and resume it: firelane resume {subject.name}"
    )
    return subject.alert("auto_paused", notice.id, notice.at, "was paused", detail)


def _advance(outage: Incident, subject: Subject, notice: Notice) -> Iterator[Alert]:
    if notice.kind == "mailbox_recovered":
        outage.ended_at = outage.ended_at or notice.at
    elif not outage.announced:
        outage.announced, outage.since = True, notice.at
        detail = f"Mail could not be read at {subject.time(notice.at)}.\n\n{notice.detail}"
        yield subject.alert(outage.kind, outage.id, notice.at, "cannot read mail", detail, incident=outage.id)
    if outage.announced and (at := outage.ended_at) is not None:
        detail = f"Mail could be read again at {subject.time(at)}."
        yield subject.alert(
            "mailbox_recovered", outage.id, at, "reads mail again", detail, incident=outage.id
        )
