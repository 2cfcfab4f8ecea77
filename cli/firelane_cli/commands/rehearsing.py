"""Replaying history through an automation."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from firelane_cli.client import Client, Refused
from firelane_cli.options import json_option
from firelane_cli.output import counted, fields, lasting, progress, report, when

_LISTED = 10
_BAR = 40
_MOST_BARS = 32


@click.command()
@click.argument("name")
@click.option("--file", "-f", type=click.File("rb"), help="Definitions to try, which are not saved.")
@click.option("--days", type=click.IntRange(1), default=30, show_default=True, help="Up to a year.")
@json_option
def rehearse(name: str, file: BinaryIO | None, days: int, as_json: bool) -> None:
    """Show what an automation would have done.

    History is replayed through it, and nothing is sent or written. With --file, that file's version is
    rehearsed and compared with the live one.
    """
    from firelane_cli.applying import bundles

    bundle = bundles([file])[0] if file else None
    request = {"days": days, "definition": bundle and bundle.document}
    try:
        with progress(f"Replaying {counted(days, 'day')}…"):
            done = Client.find().post("automations", name, "rehearse", body=request)
    except Refused as refusal:
        faults = [(one["path"][1:], one["message"]) for one in refusal.errors if "definition" in one["path"]]
        if bundle and faults:
            raise bundle.faults(faults) from None
        raise
    sections = {
        "Fires by day": [*_bars(done["by_day"])],
        "Would have contacted": _recipients(done),
        "Latest requests": [line for sample in done["samples"][:2] for line in _sample(sample)],
        "Compared with the live version": _difference(done["difference"]) if done["difference"] else [],
        "What this cannot know": [one["detail"] for one in done["cannot_know"]],
        "Warnings": done["warnings"],
    }
    lines = _overview(done)
    for title, section in sections.items():
        lines += ["", title, *(f"  {line}" for line in section)] if section else []
    report(done, as_json, *lines)


def _overview(done: Any) -> list[str]:
    longest = lasting(done["longest_delay_seconds"])
    facts = {
        "From": when(done["since"]),
        "Fires": f"{done['fires']:,}",
        "Records": done["records"] and f"{done['records']:,}",
        "Bursts": [f"{day['date']}: {day['fires']:,}" for day in done["bursts"]],
        "Not run": [f"{count:,} for {reason}" for reason, count in done["skipped"].items()],
        "Stopped": f"{done['stopped']:,} at a continue_if" if done["stopped"] else None,
        "Throttled": f"{done['delayed']:,}, for up to {longest}" if done["delayed"] else None,
        "Failed": [f"{one['fires']:,}: {one['error']}" for one in done["errors"]],
    }
    return fields(facts)


def _bars(days: list[Any]) -> Iterator[str]:
    """A long window gets a bar for each week."""
    step = 1 if len(days) <= _MOST_BARS else 7
    bars = {
        days[n]["date"]: sum(day["fires"] for day in days[n : n + step]) for n in range(0, len(days), step)
    }
    if top := max(bars.values()):
        for date, fires in bars.items():
            bar = "#" * -(-fires * _BAR // top)
            yield f"{'week of ' if step > 1 else ''}{date}  {fires:>{len(f'{top:,}')},}  {bar}".rstrip()


def _recipients(done: Any) -> list[str]:
    listed = {
        one["address"]: counted(one["times"], "time")
        + (f" ({one['uncertain']:,} uncertain)" * bool(one["uncertain"]))
        for one in done["recipients"][:_LISTED]
    }
    total = f"{done['recipient_count']:,} in all, {done['contacted_more_than_once']:,} more than once"
    return [total, *fields(listed)] if listed else []


def _sample(sample: Any) -> list[str]:
    return [f"{when(sample['at'])}  {sample['about']}", *_requests(sample["requests"])]


def _requests(requests: list[Any], mark: str = " ") -> Iterator[str]:
    for one in requests:
        to = f" to {', '.join(one['to'])}" if one["to"] else ""
        yield f"{mark} {one['kind']}{to}{' (uncertain)' * one['uncertain']}: {one['target']}"
        lines = [*(f"{name}: {value}" for name, value in one["headers"].items()), *one["body"].splitlines()]
        yield from (f"{mark}   {line[:200]}" for line in lines[:_LISTED])


def _difference(change: Any) -> list[str]:
    def people(side: str) -> str | None:
        names, count = change[f"recipients_{side}"][:_LISTED], change[f"recipients_{side}_count"]
        return ", ".join(names) + (f" and {count - len(names):,} more" if count > len(names) else "")

    gained, lost, live = change["fires_gained"], change["fires_lost"], change["live_fires"]
    facts = {
        "Fires": f"{gained:,} gained and {lost:,} lost, against {live:,}",
        "Recipients gained": people("gained"),
        "Recipients lost": people("lost"),
        "Requests changed": f"in {change['requests_changed']:,} of {change['requests_compared']:,} compared",
    }
    lines = fields(facts)
    for sample in change["samples"][:1]:
        lines += [*_requests(sample["live_requests"], "-"), *_requests(sample["requests"], "+")]
    return lines
