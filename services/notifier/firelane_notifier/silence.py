"""Automations that should have fired, by their `expect_every`, and have not."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from firelane_contracts import ids
from firelane_contracts.quantities import Duration, in_words
from firelane_notifier import incidents, subjects
from firelane_notifier.alert import Alert
from firelane_notifier.incidents import Incident
from firelane_notifier.memory import Memory, marks, set_marks
from firelane_notifier.subjects import Subject
from firelane_platform.database.sql import among
from firelane_platform.pacing import paced
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import runs

# Each look notes the last fire, which must happen before the history forgets it.
_LONGEST_REST = 3600
_REST_WHILE_SILENT = paced(10)

_LAST_FIRE = (
    select(runs.c.accepted_at)
    .where(runs.c.definition_id == definitions.c.id, runs.c.status.not_in(("refused", "missed")))
    .order_by(runs.c.seq.desc())
    .limit(1)
)
_LAST_FIRES = select(definitions.c.id, _LAST_FIRE.scalar_subquery()).where(among(definitions.c.id, "ids"))


class Pulse(NamedTuple):
    subject: Subject
    every: Duration | None
    """None when it is silent still, but no longer expected to fire."""
    fired: float

    @property
    def since(self) -> float:
        return max(self.fired, self.subject.active_since or 0)

    def next_look(self, now: float) -> float | None:
        if self.every is None:
            return None
        left = self.since + self.every.seconds - now
        return now + (min(left, _LONGEST_REST) if left > 0 else min(self.every.seconds, _REST_WHILE_SILENT))


def survey(connection: Connection, automations: list[str]) -> list[Pulse]:
    """The pulse of those that are expected to fire, or that were when they fell silent."""
    silent = {incident.definition_id for incident in incidents.still_open(connection, "silence", automations)}
    about = subjects.load(connection, automations)
    expected = {id: every for id, one in about.items() if (every := _expected(one)) or id in silent}
    if not expected:
        return []
    noted = marks(connection, map(_mark, expected))
    return [
        Pulse(about[id], expected[id], max(fired or 0, noted.get(_mark(id), 0)))
        for id, fired in connection.execute(_LAST_FIRES, {"ids": list(expected)})
    ]


def _expected(subject: Subject) -> Duration | None:
    # Every automation is surveyed at start-up, and most need not be decoded.
    if subject.status != "active" or b"expect_every" not in subject.content:
        return None
    return subject.automation.expect_every if subject.automation else None


def _mark(automation: str) -> str:
    return f"fired/{automation}"


def decide(connection: Connection, _: Memory, pulses: list[Pulse], now: float) -> list[Alert]:
    automations = [pulse.subject.id for pulse in pulses]
    # Another notifier may have seen a later fire since the survey.
    noted = marks(connection, map(_mark, automations))
    pulses = [one._replace(fired=max(one.fired, noted.get(_mark(one.subject.id), 0))) for one in pulses]
    fired = {_mark(pulse.subject.id): pulse.fired for pulse in pulses}
    set_marks(connection, {name: at for name, at in fired.items() if at > noted.get(name, 0)})
    silences = {one.definition_id: one for one in incidents.still_open(connection, "silence", automations)}
    changed: list[Incident] = []
    alerts = [alert for one in pulses for alert in _advance(one, silences.get(one.subject.id), changed, now)]
    incidents.save(connection, changed)
    return alerts


def _advance(pulse: Pulse, silence: Incident | None, changed: list[Incident], now: float) -> Iterator[Alert]:
    subject, every, fired = pulse
    if silence is not None:
        if every is not None and pulse.since <= silence.since:
            return
        silence.ended_at = now
        changed.append(silence)
        if fired > silence.since:
            lasted = in_words(fired - silence.since)
            detail = f"{subject.name} fired at {subject.time(fired)}, after {lasted} of silence."
            yield subject.alert("silence_ended", silence.id, now, "fires again", detail, incident=silence.id)
    if every is not None and now >= pulse.since + every.seconds:
        id = ids.derived(subject.id, "silence", pulse.since)
        changed.append(Incident(id, "silence", subject.id, pulse.since, announced=True))
        detail = (
            f"{subject.name} is expected to fire every {every}, and has not since"
            f" {subject.time(pulse.since)}. Refused deliveries and missed slots do not count."
        )
        yield subject.alert("silence", id, now, "has gone silent", detail, incident=id)
