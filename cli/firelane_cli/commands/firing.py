"""Starting runs by hand."""

from typing import BinaryIO

import click

from firelane_cli import run_reports
from firelane_cli.client import Client
from firelane_cli.commands.looking import find, workflow_option
from firelane_cli.options import (
    FILE,
    TIME,
    assignments,
    confirm,
    json_in,
    json_option,
    wait_option,
    yes_option,
)
from firelane_cli.output import counted, progress, report, say, when


@click.command()
@click.argument("name")
@click.option("--input", "inputs", metavar="KEY=VALUE", multiple=True, help="A JSON value keeps its type.")
@click.option("--payload", type=FILE, help="A JSON file that stands for what the trigger would bring.")
@workflow_option
@wait_option
@json_option
def run(
    name: str, inputs: tuple[str, ...], payload: BinaryIO | None, workflow: bool, wait: bool, as_json: bool
) -> None:
    """Run an automation or a workflow now."""
    body = {"inputs": assignments(inputs)} | ({"payload": json_in(payload)} if payload else {})
    api = Client.find()
    section, _ = find(api, name, workflow)
    if payload and section == "workflows":
        raise click.UsageError("A workflow has no trigger, and so no payload. Give it --input.")
    run_reports.started(api, api.post(section, name, "run", body=body), wait, as_json)


@click.command()
@click.argument("name")
@click.argument("file", type=FILE)
@click.option("--form", is_flag=True, help="The file is a URL-encoded form.")
@wait_option
@json_option
def send(name: str, file: BinaryIO, form: bool, wait: bool, as_json: bool) -> None:
    """Deliver a file to an automation as a test (- is stdin).

    It needs no signature. The conditions apply, and the steps really run.
    """
    kind = "application/json" if file.name.lower().endswith(".json") else "text/plain"
    api = Client.find()
    answer = api.exchange(
        "POST",
        ("automations", name, "send"),
        data=file.read(),
        content_type="application/x-www-form-urlencoded" if form else kind,
    )
    run_reports.started(api, api.parsed(answer), wait, as_json)


@click.command()
@click.argument("name")
@click.argument("file", type=FILE, required=False)
@click.option("--data", metavar="KEY=VALUE", multiple=True, help="A field of the data, in place of FILE.")
@click.option("--id", help="Sending the same name and id again starts nothing more.")
@click.option("--project", metavar="NAME", help="Default: your own, or the default project.")
@json_option
def emit(name: str, file: BinaryIO | None, data: tuple[str, ...], as_json: bool, **event: str | None) -> None:
    """Raise an event, with a JSON file as its data (- is stdin)."""
    if file and data:
        raise click.UsageError("Give either a FILE or --data.")
    body = {"name": name, "data": json_in(file) if file else assignments(data), **event}
    accepted = Client.find().post("events", body=body)
    runs = [f"  firelane runs {id}" for id in accepted["run_ids"]]
    report(accepted, as_json, f"Event {accepted['id']} reaches {counted(len(runs), 'automation')}.", *runs)


@click.command()
@click.argument("name")
@click.option("--since", type=TIME, required=True, help="From this time, or from this long ago, such as 2d.")
@click.option("--until", type=TIME, default="now", show_default=True, help="Up to and including this time.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@yes_option
@json_option
def backfill(name: str, dry_run: bool, yes: bool, as_json: bool, **span: str) -> None:
    """Run a schedule's past slots that have no run."""
    api = Client.find()
    with progress("Counting slots"):
        found = api.post("automations", name, "backfill", body={**span, "dry_run": True})
    wanted = found["slots"] - found["already_run"]
    count = (
        f"{counted(found['slots'], 'slot')} from {when(span['since'])} to {when(span['until'])}: "
        f"{found['already_run']:,} already run, {wanted:,} to run."
    )
    if dry_run or not wanted:
        return report(found | {"dry_run": dry_run}, as_json, count)
    say(count, err=True)
    confirm(f"Start {counted(wanted, 'run')}?", yes)
    with progress(f"Starting {counted(wanted, 'run')}"):
        done = api.post("automations", name, "backfill", body=span)
    started = counted(done["slots"] - done["already_run"], "run")
    return report(done, as_json, f"Started {started}. Follow them with: firelane runs -f -a {name}")
