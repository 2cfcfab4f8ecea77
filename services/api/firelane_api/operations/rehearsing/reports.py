"""What a rehearsal answers."""

from collections import Counter
from statistics import median

from typing_extensions import TypedDict

from firelane_api.operations.forms import Time
from firelane_api.operations.rehearsing.casting import Cast
from firelane_api.operations.rehearsing.stage import Stage
from firelane_contracts.jsontext import printable
from firelane_contracts.moments import rfc3339
from firelane_contracts.rehearsal.comparing import Comparison
from firelane_contracts.rehearsal.sends import Send
from firelane_contracts.rehearsal.tally import DAY, Started, Tally
from firelane_contracts.rehearsal.walking import SHOWN_CHARACTERS

_LISTED = 1000
_SMALLEST_BURST = 10
_BURST_FACTOR = 3


class Day(TypedDict):
    date: str
    fires: int


class Recipient(TypedDict):
    address: str
    times: int
    uncertain: int


class Effect(TypedDict):
    kind: str
    target: str
    to: list[str]
    headers: dict[str, str]
    body: str
    uncertain: bool


class Sample(TypedDict):
    at: Time
    about: str
    requests: list[Effect]


class ChangedSample(Sample):
    live_requests: list[Effect]


class Difference(TypedDict):
    live_version: int
    live_fires: int
    fires_gained: int
    fires_lost: int
    recipients_gained: list[str]
    recipients_gained_count: int
    recipients_lost: list[str]
    recipients_lost_count: int
    requests_changed: int
    requests_compared: int
    samples: list[ChangedSample]


class RunError(TypedDict):
    error: str
    fires: int


class BlindSpot(TypedDict):
    kind: str
    detail: str


class Rehearsal(TypedDict):
    automation: str
    saved: bool
    days: int
    since: Time
    until: Time
    capped: bool
    fires: int
    by_day: list[Day]
    bursts: list[Day]
    skipped: dict[str, int]
    stopped: int
    failed: int
    errors: list[RunError]
    delayed: int
    longest_delay_seconds: float
    records: int | None
    requests: int
    recipients: list[Recipient]
    recipient_count: int
    contacted_more_than_once: int
    samples: list[Sample]
    difference: Difference | None
    cannot_know: list[BlindSpot]
    warnings: list[str]


def of(stage: Stage, tally: Tally, comparison: Comparison | None, days: int, cast: Cast) -> Rehearsal:
    span = range(int(stage.since // DAY), int(stage.until // DAY) + 1)
    by_day: list[Day] = [{"date": rfc3339(day * DAY)[:10], "fires": tally.by_day[day]} for day in span]
    return {
        "automation": tally.plan.name,
        "saved": cast.saved,
        "days": days,
        "since": rfc3339(stage.since),
        "until": rfc3339(stage.until),
        "capped": stage.capped is not None,
        "fires": tally.by_day.total(),
        "by_day": by_day,
        "bursts": bursts(by_day),
        "skipped": dict(tally.skipped),
        "stopped": tally.stopped,
        "failed": tally.failed,
        "errors": [{"error": _text(error), "fires": count} for error, count in tally.errors.most_common()],
        "delayed": tally.delayed,
        "longest_delay_seconds": round(tally.longest_delay, 3),
        "records": len(tally.records) if tally.plan.record_table else None,
        "requests": tally.sent,
        "recipients": [
            {"address": _text(address), "times": times, "uncertain": tally.unsure_contacts[address]}
            for address, times in tally.contacts.most_common(_LISTED)
        ],
        "recipient_count": len(tally.contacts),
        "contacted_more_than_once": sum(times > 1 for times in tally.contacts.values()),
        "samples": [_sample(one) for one in tally.samples()],
        "difference": _difference(tally, comparison) if comparison else None,
        "cannot_know": [{"kind": kind, "detail": detail} for kind, detail in stage.notes.items()],
        "warnings": cast.warnings,
    }


def bursts(by_day: list[Day]) -> list[Day]:
    """The days far above the median of the other days on which it fires at all."""
    busy = [day for day in by_day if day["fires"]]

    def stands_out(day: Day) -> bool:
        usual = median([other["fires"] for other in busy if other is not day] or [0])
        return day["fires"] >= max(_SMALLEST_BURST, _BURST_FACTOR * usual)

    # The first and the last day are partial, and say nothing of what is usual.
    return list(filter(stands_out, busy)) if len(by_day) > 3 else []


def _difference(tally: Tally, comparison: Comparison) -> Difference:
    live = comparison.live
    gained, lost = _only_in(tally.contacts, live.contacts), _only_in(live.contacts, tally.contacts)
    return {
        "live_version": live.plan.version,
        "live_fires": live.by_day.total(),
        "fires_gained": tally.by_day.total() - comparison.common,
        "fires_lost": live.by_day.total() - comparison.common,
        "recipients_gained": [*map(_text, gained[:_LISTED])],
        "recipients_gained_count": len(gained),
        "recipients_lost": [*map(_text, lost[:_LISTED])],
        "recipients_lost_count": len(lost),
        "requests_changed": comparison.changed,
        "requests_compared": comparison.common - comparison.uncompared,
        "samples": [
            {**_sample(new), "live_requests": _sample(old)["requests"]}
            for old, new in reversed(comparison.samples)
        ],
    }


def _only_in(these: Counter[str], those: Counter[str]) -> list[str]:
    return sorted(these.keys() - those.keys())


def _sample(started: Started) -> Sample:
    requests = [_effect(send, unsure) for send, unsure in started.played.sends]
    return {"at": rfc3339(started.at), "about": _text(started.about), "requests": requests}


def _effect(send: Send, unsure: bool) -> Effect:
    return {
        "kind": send.kind,
        "target": _text(send.target),
        "to": [*map(_text, send.to)],
        "headers": {name: _text(value) for name, value in send.headers},
        "body": _text(send.body),
        "uncertain": unsure,
    }


def _text(value: str | bytes) -> str:
    return printable(value.decode(errors="replace") if isinstance(value, bytes) else value, SHOWN_CHARACTERS)
