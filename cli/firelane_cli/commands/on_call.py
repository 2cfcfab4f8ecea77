"""Finding out what is wrong."""

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import TIME, automation_option, json_option
from firelane_cli.output import compact, print_json, report, say, when

_LAG: Columns = {"TOPIC": "topic", "GROUP": "group", "BEHIND": "behind"}
_FOLLOW_SECONDS = 1
_SHOWN_CHARACTERS = 400


@click.command()
@click.argument("name")
@click.option("--at", type=TIME, help="When it should have run. Default: lately.")
@json_option
def why(name: str, at: str | None, as_json: bool) -> None:
    """Say why an automation did or did not run."""
    answer = Client.find().get("automations", name, "why", at=at)
    lines = [f"{'!' if one['fault'] else ' '} {one['text']}" for one in answer["findings"]]
    if answer["deliveries"]:
        lines += ["", "Around that time, newest first:" if at else "The latest, newest first:"]
        lines += [f"  {when(one['at'])}  {one['run_id']}  {one['text']}" for one in answer["deliveries"]]
    report(answer, as_json, *lines)


@click.command()
@click.argument("topic", required=False)
@click.option("--since", type=TIME, help="Default: 15 minutes back, or all of a compacted topic.")
@click.option("--until", type=TIME, help="Not included.")
@automation_option
@click.option("--follow", "-f", is_flag=True, help="Go on as events arrive, until Ctrl-C.")
@json_option
def topics(topic: str | None, follow: bool, as_json: bool, **filters: str | None) -> None:
    """Show each group's lag, or the events on TOPIC."""
    if topic is None and (follow or any(filters.values())):
        raise click.UsageError("Name the topic to read, such as fires.")
    api = Client.find()
    if topic is not None:
        for record in _records(api, topic, follow, filters):
            print_json(record, one_line=True) if as_json else say(_line(record))
    elif as_json:
        print_json(api.items("topics"))
    else:
        rows = [
            {"topic": one["name"], "group": group.get("name"), "behind": group.get("behind")}
            for one in api.items("topics")
            for group in one["groups"] or [{}]
        ]
        listing(rows, _LAG, False, "No topics.")


def _records(api: Client, topic: str, follow: bool, filters: dict[str, Any]) -> Iterator[Any]:
    cursor = None
    for number in count():
        page = api.get("topics", topic, "events", cursor=cursor, limit=1000, **filters)
        yield from page["items"]
        cursor = page["resume_cursor"]
        if page["next_cursor"]:
            continue
        if not follow:
            if not (number or page["items"]):
                say("No events in that time. --since goes further back.", err=True)
            return
        time.sleep(_FOLLOW_SECONDS)


def _line(record: Any) -> str:
    event = dict(record["event"] or {})
    kind, _ = event.pop("type", "unreadable"), event.pop("version", None)
    text = record["error"] or compact(event)
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}… (--json has it all)"
    return f"{when(record['at'])}  {record['partition']}:{record['offset']}  {kind}  {text}"


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    help="The data folder of an up. Default: the running one's, or .firelane.",
)
@json_option
def doctor(data: Path | None, as_json: bool) -> None:
    """Check the settings, each dependency and the services."""
    from firelane_cli.upkeep import doctoring

    checks = doctoring.examine(data)
    width = max(len(one.name) for one in checks)
    lines = [f"{one.result:<7}  {one.name:<{width}}  {one.text}" for one in checks]
    report([one._asdict() for one in checks], as_json, *lines)
    if any(one.result == "fault" for one in checks):
        raise click.exceptions.Exit(1)
