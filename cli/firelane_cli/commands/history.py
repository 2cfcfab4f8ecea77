"""Looking at runs, and stopping one."""

import sys
from itertools import chain
from typing import Any, get_args

import click

from firelane_cli import columns, run_reports
from firelane_cli.client import Client
from firelane_cli.options import TIME, automation_option, json_option, limit_option
from firelane_cli.output import print_json, report, say
from firelane_cli.run_reports import COLUMNS
from firelane_contracts.statuses import RunStatus


@click.command()
@click.argument("id", required=False)
@automation_option
@click.option("--workflow", metavar="NAME", help="Only runs of this workflow.")
@click.option(
    "--status",
    type=click.Choice(get_args(RunStatus), case_sensitive=False),
    multiple=True,
    metavar="STATUS",
    help="Only runs with this status, such as failed or skipped. May be repeated.",
)
@click.option("--since", type=TIME, help="From this time, or from this long ago, such as 2h.")
@click.option("--until", type=TIME, help="Before this time.")
@limit_option
@click.option("--follow", "-f", is_flag=True, help="Go on showing changes; with ID, wait for it to end.")
@click.option("--payload", is_flag=True, help="With ID: write the bytes that arrived.")
@json_option
def runs(id: str | None, limit: int, follow: bool, payload: bool, as_json: bool, **filters: Any) -> None:
    """List runs, newest first, or show one run's steps."""
    if payload and id is None:
        raise click.UsageError("--payload needs the ID of a run.")
    if follow and filters["until"]:
        raise click.UsageError("--follow has no end, so it cannot go with --until.")
    api = Client.find()
    if id is not None:
        _show(api, id, follow, payload, as_json)
    elif follow:
        _follow(api, limit, filters, as_json)
    else:
        found = api.items("runs", most=limit + 1, **filters)
        columns.listing(found[:limit], COLUMNS, as_json, "No runs.")
        if len(found) > limit:
            say(f"These are the newest {limit}; --limit shows more.", err=True)


def _show(api: Client, id: str, follow: bool, payload: bool, as_json: bool) -> None:
    run = api.get("runs", id)
    if payload:
        data = api.exchange("GET", ("runs", id, "payload"))
        if sys.stdout.isatty():
            say(*data.decode(errors="backslashreplace").splitlines())
        else:
            click.echo(data, nl=False)
    elif follow:
        run_reports.watch(api, id, as_json)
    else:
        report(run, as_json, *run_reports.described(run))


def _follow(api: Client, limit: int, filters: dict[str, Any], as_json: bool) -> None:
    from firelane_cli.following import Follower

    follower = Follower(api, automation=filters["automation"], workflow=filters["workflow"])
    latest = api.items("runs", most=limit, **filters)[::-1]
    follower.has_shown(latest)
    stream = columns.Stream(
        COLUMNS, least={"ID": 32, "AUTOMATION": 16, "STATUS": 9, "ACCEPTED": 20, "TOOK": 6}
    )
    if not as_json:
        stream.begin(latest)
    for run in chain(latest, follower.changes()):
        if filters["status"] and run["status"] not in filters["status"]:
            continue
        if as_json:
            print_json(run, one_line=True)
        else:
            stream.add(run)


@click.command()
@click.argument("run_id")
@json_option
def stop(run_id: str, as_json: bool) -> None:
    """Cancel a run. A step that is under way finishes first."""
    run = Client.find().post("runs", run_id, "cancel")
    state = "is cancelled" if run["status"] == "cancelled" else "stops when its current step ends"
    report(run, as_json, f"Run {run['id']} {state}.")
