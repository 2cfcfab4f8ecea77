"""Refused senders: one summary a day for each automation."""

from collections import Counter

from sqlalchemy import Connection, select

from firelane_contracts.events import Outcome
from firelane_notifier import subjects
from firelane_notifier.alert import Alert
from firelane_notifier.memory import DAY, Memory
from firelane_notifier.subjects import Subject
from firelane_store.schema.runs import NOT_SUCCEEDED, runs
from firelane_store.sequence import seq_at

_DOMAINS_NAMED = 10
# Refusals are folded to one a minute, so a day has far fewer.
_MOST_ENTRIES = 5000


def concerns(outcome: Outcome) -> bool:
    return outcome.reason == "sender_refused"


def decide(connection: Connection, memory: Memory, outcomes: list[Outcome], now: float) -> list[Alert]:
    fresh = memory.fresh({outcome.run: outcome.at for outcome in outcomes})
    latest = {one.definition: one for one in sorted(outcomes, key=lambda one: one.at) if one.run in fresh}
    return [
        _summary(connection, subject, latest[subject.id])
        for subject in subjects.load(connection, latest).values()
        if subject.automation
        and subject.automation.alerts.sender_refused
        and memory.first_within(DAY, f"sender_refused/{subject.id}", now)
    ]


def _summary(connection: Connection, subject: Subject, last: Outcome) -> Alert:
    entries = _day_before(connection, last) | {last.run: (last.at, last.domain)}
    minutes = len({at // 60 for at, _ in entries.values()})
    domains = Counter(domain or "no domain" for _, domain in entries.values())
    named = ", ".join(domain[:100] for domain, _ in domains.most_common(_DOMAINS_NAMED))
    if len(domains) > _DOMAINS_NAMED:
        named += f" and {len(domains) - _DOMAINS_NAMED:,} more"
    detail = (
        f"In the 24 hours to {subject.time(last.at)}, {subject.name} refused mail during"
        f" {minutes:,} {'minute' if minutes == 1 else 'minutes'}, from: {named}.\n\n"
        "To let a sender in, add its address or domain to the allowlist, `trigger.email.allow`."
        " To hear no more of this, set `alerts: {sender_refused: false}` on the automation."
    )
    return subject.alert("sender_refused", last.run, last.at, "refused a sender", detail, run=last.run)


def _day_before(connection: Connection, last: Outcome) -> dict[str, tuple[float, str | None]]:
    query = select(runs.c.id, runs.c.accepted_at, runs.c.domain).where(
        runs.c.definition_id == last.definition,
        NOT_SUCCEEDED,
        runs.c.status == "refused",
        runs.c.seq >= seq_at(last.at - DAY),
        runs.c.reason == "sender_refused",
        runs.c.accepted_at.between(last.at - DAY, last.at),
    )
    return {id: (at, domain) for id, at, domain in connection.execute(query.limit(_MOST_ENTRIES))}
