"""Failed runs, and the successes that end their streaks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, select

from firelane_contracts.alerts import quoted
from firelane_contracts.events import Outcome
from firelane_contracts.quantities import in_words
from firelane_contracts.statuses import FAILED
from firelane_notifier import incidents, subjects
from firelane_notifier.alert import Alert
from firelane_notifier.incidents import Incident
from firelane_notifier.memory import Memory
from firelane_notifier.subjects import Subject
from firelane_platform.database.sql import among
from firelane_store.schema import alerts as tables
from firelane_store.schema.organization import users
from firelane_store.schema.runs import runs

_QUIET_REASONS = ("ai_daily_limit", "ai_budget")
_VERBS = {"failed": "failed", "partly_failed": "partly failed", "timed_out": "timed out"}
_PARTLY_DONE = "Part of the work may have been done, so check before you run it again."
_STARTERS = (
    select(runs.c.id, users.c.id)
    .join(users, users.c.name == runs.c.started_by)
    .where(among(runs.c.id, "ids"))
)


def concerns(outcome: Outcome) -> bool:
    return outcome.incident is not None and outcome.reason not in _QUIET_REASONS


def decide(connection: Connection, memory: Memory, outcomes: list[Outcome], now: float) -> list[Alert]:
    about = subjects.load(connection, (outcome.definition for outcome in outcomes))
    streaks: defaultdict[str, list[Outcome]] = defaultdict(list)
    direct = []
    for outcome in outcomes:
        if outcome.incident and outcome.definition in about and outcome.at >= memory.horizon:
            streaks[outcome.incident].append(outcome)
            if about[outcome.definition].kind != "automation" and outcome.status in FAILED:
                direct.append(outcome.run)
    known = incidents.load(connection, among(tables.incidents.c.id, streaks))
    starters = {run: user for run, user in connection.execute(_STARTERS, {"ids": direct})} if direct else {}
    alerts: list[Alert] = []
    for id, heard in streaks.items():
        incident = known.setdefault(id, Incident(id, "run_failed", heard[0].definition, heard[0].at))
        alerts += _advance(incident, about[incident.definition_id], heard, starters, now)
    incidents.save(connection, known.values())
    return alerts


def _advance(
    incident: Incident, subject: Subject, heard: list[Outcome], starters: dict[str, str], now: float
) -> Iterator[Alert]:
    incident.since = min(incident.since, *(outcome.at for outcome in heard))
    for outcome in heard:
        if outcome.status == "succeeded":
            incident.ended_at, incident.ended_by = outcome.at, outcome.run
    failed = sorted((one for one in heard if one.status in FAILED), key=lambda one: one.streak or 1)
    for outcome in failed:
        streak = outcome.streak or 1
        # A streak judged once is not judged again, or lowering the threshold would make a replay news.
        opens = not incident.announced and streak > incident.failures and streak >= _threshold(subject)
        incident.announced |= opens
        incident.failures = max(incident.failures, streak)
        if subject.kind != "automation":
            starter = starters.get(outcome.run, subject.owner)
            quiet: dict[str, Any] = {} if opens else {"channels": []}
            yield _failure(subject, outcome, person=starter, for_admins=False, **quiet)
        elif opens:
            yield _failure(subject, outcome, next_due=subject.next_due(now))
    if incident.announced and incident.ended_at is not None:
        yield _recovery(subject, incident, incident.ended_at)


def _threshold(subject: Subject) -> int:
    return subject.automation.alerts.after_failures if subject.automation else 1


def _failure(subject: Subject, outcome: Outcome, **facts: Any) -> Alert:
    verb, streak = _VERBS[outcome.status], outcome.streak or 1
    what = f"A run of {subject.name} {verb} at {subject.time(outcome.at)}."
    if streak > 1:
        what += f" That makes {streak:,} failures in a row."
    detail = f"{what}\n\n{_cause(outcome)}".strip()
    facts |= {"run": outcome.run, "incident": outcome.incident}
    return subject.alert("run_failed", outcome.run, outcome.at, verb, detail, **facts)


def _cause(outcome: Outcome) -> str:
    if outcome.reason == "ai_provider":
        return f"The fault was the model provider's, not the definition's. {_PARTLY_DONE}"
    if outcome.ours:
        return f"The fault was Firelane's, not the definition's. {_PARTLY_DONE}"
    return quoted(outcome.error or "")


def _recovery(subject: Subject, incident: Incident, at: float) -> Alert:
    lasted = in_words(max(at - incident.since, 0))
    detail = f"A run of {subject.name} succeeded at {subject.time(at)}, after {lasted} of failures."
    facts: dict[str, Any] = {"run": incident.ended_by, "incident": incident.id}
    if subject.kind != "automation":
        facts |= {"person": None, "for_admins": False}
    return subject.alert("run_recovered", incident.id, at, "recovered", detail, **facts)
