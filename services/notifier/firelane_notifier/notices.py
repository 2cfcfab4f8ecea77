"""Auto-pauses, and the outages of the mailboxes that automations follow."""

from collections.abc import Iterator

from sqlalchemy import Connection

from firelane_contracts.alerts import quoted
from firelane_contracts.events import Notice
from firelane_notifier import incidents, subjects
from firelane_notifier.alert import Alert
from firelane_notifier.incidents import Incident
from firelane_notifier.memory import Memory, marks, set_marks
from firelane_notifier.subjects import Subject


def decide(connection: Connection, memory: Memory, notices: list[Notice], now: float) -> list[Alert]:
    fresh = memory.fresh({notice.id: notice.at for notice in notices})
    new = {notice.id: notice for notice in notices if notice.id in fresh}
    about = subjects.load(connection, (notice.definition for notice in new.values()))
    alerts: list[Alert] = []
    for notice in sorted(new.values(), key=lambda notice: notice.at):
        if subject := about.get(notice.definition):
            paused = notice.kind == "auto_paused"
            alerts += [_auto_pause(subject, notice)] if paused else _mailbox(connection, subject, notice)
    return alerts


def _auto_pause(subject: Subject, notice: Notice) -> Alert:
    detail = (
        f"Firelane paused {subject.name} at {subject.time(notice.at)}. {notice.detail}\n\n"
        f"Nothing runs until you fix the cause and resume it: firelane resume {subject.name}"
    )
    return subject.alert("auto_paused", notice.id, notice.at, "was paused", detail)


def _mailbox(connection: Connection, subject: Subject, notice: Notice) -> Iterator[Alert]:
    """A recovery ends every outage before it, including one that has yet to be heard of."""
    mark = f"mailbox_recovered/{subject.id}"
    recovered = marks(connection, [mark]).get(mark, 0)
    outages = incidents.still_open(connection, "mailbox_unhealthy", [subject.id])
    if notice.kind == "mailbox_recovered":
        recovered = max(recovered, notice.at)
        set_marks(connection, {mark: recovered})
    else:
        outages.append(Incident(notice.id, "mailbox_unhealthy", subject.id, notice.at, announced=True))
        detail = f"The mailbox of {subject.name} could not be read at {subject.time(notice.at)}."
        detail += f"\n\n{quoted(notice.detail)}"
        yield subject.alert(notice.kind, notice.id, notice.at, "cannot read mail", detail, incident=notice.id)
    for outage in outages:
        if outage.since <= recovered:
            outage.ended_at, id = recovered, outage.id
            detail = f"The mailbox of {subject.name} answered again at {subject.time(recovered)}."
            yield subject.alert("mailbox_recovered", id, recovered, "reads mail again", detail, incident=id)
    incidents.save(connection, outages)
