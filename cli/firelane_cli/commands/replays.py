"""Running things again."""

import re
import time
from typing import Any

import click

from firelane_cli import run_reports
from firelane_cli.client import Client, Refused, Unreachable
from firelane_cli.columns import Columns, listing
from firelane_cli.options import (
    TIME,
    automation_option,
    confirm,
    json_option,
    limit_option,
    wait_option,
    yes_option,
)
from firelane_cli.output import Failure, counted, progress, report, say, when

_COLUMNS: Columns = {
    "ID": "id",
    "MODE": "mode",
    "STATUS": "status",
    "SENT": "count",
    "AUTOMATION": "automation",
    "STARTED": lambda one: when(one["started_at"]),
    "BY": "started_by",
    "NOTE": "error",
}
_SPAN = re.compile(r"(?:(?P<partition>\d+):)?(?P<first>\d+)(?P<dash>-(?P<last>\d+)?)?", re.ASCII)
_WAYS_PAST = {
    "already_rerun": "Pass --force to run it again.",
    "handed_over": "Pass --force to run it on its own.",
    "steps_changed": "Pass --from-failed-step to keep those steps as they were done, or --from-start.",
    "outcome_unknown": "Pass --from-failed-step to do that step again.",
}
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 120

_from_failed_step = click.option(
    "--from-failed-step/--from-start",
    default=None,
    help="Keep the steps that succeeded, or do them again. Default: keep them if one had an effect.",
)
_force = click.option("--force", is_flag=True, help="Even where a rerun has succeeded or is live.")


def _spans(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[Any] | None:
    spans = []
    for text in texts:
        if not (span := _SPAN.fullmatch(text.strip())):
            raise click.BadParameter(f"{text!r} is not a range such as 2:100-250, 2:100- or 2:100")
        last = span["last"] if span["dash"] else span["first"]
        spans.append(
            {
                "partition": int(span["partition"] or 0),
                "first": int(span["first"]),
                "last": last and int(last),
            }
        )
    return spans or None


@click.command()
@click.option(
    "--mode",
    type=click.Choice(["rerun", "redeliver"]),
    default="rerun",
    show_default=True,
    help="Make new runs of ended ones, or feed a topic again to fill gaps.",
)
@click.option("--since", type=TIME, help="Default: as far back as there is.")
@click.option("--until", type=TIME, help="Not included. Default: now.")
@automation_option
@click.option(
    "--status", multiple=True, help="Repeatable. Default to rerun: failed, partly_failed, timed_out."
)
@_from_failed_step
@_force
@click.option("--topic", type=click.Choice(["fires", "events", "runs"]), help="To redeliver. Default: fires.")
@click.option(
    "--offsets",
    multiple=True,
    callback=_spans,
    metavar="PARTITION:FIRST-LAST",
    help="To redeliver. Repeatable.",
)
@click.option("--rate", type=click.IntRange(1), help="Most a second. Default: no limit.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@yes_option
@json_option
def replay(status: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool, **request: Any) -> None:
    """Rerun failed runs, or redeliver a topic.

    It counts, asks, and shows its progress. Ctrl-C cancels it.
    """
    api = Client.find()
    request["status"] = [one.strip() for text in status for one in text.split(",")] or None
    counts = api.post("replays", body=request | {"dry_run": True})
    if dry_run or not counts["count"]:
        report(counts, as_json, *_told(counts, "Would"))
        return
    say(*_told(counts, "About to"), err=True)
    confirm("Go ahead?", yes)
    # What was counted and agreed to, and not what has come in since.
    job = api.post("replays", body=request | {"until": counts["until"]})
    try:
        job = _awaited(api, job, counts["count"])
    except KeyboardInterrupt:
        job = api.post("replays", job["id"], "cancel")
        report(job, as_json, *_ending(job))
        raise
    report(job, as_json, *_ending(job))
    if job["status"] != "done":
        raise click.exceptions.Exit(1)


def _told(replay: Any, opening: str) -> list[str]:
    if replay["mode"] == "rerun":
        lines = [f"{opening} rerun {counted(replay['count'], 'run')} ({', '.join(replay['statuses'])})."]
    else:
        records = f"{counted(replay['count'], 'record')} of {replay['topic']}"
        lines = [f"{opening} redeliver {records}. Without a run: {replay['without_run']:,}."]
    for one in replay["passed_over"]:
        way = _WAYS_PAST.get(one["reason"], "")
        lines.append(f"Passing over {one['count']:,}, where {one['detail']}. {way}".rstrip())
    return lines


def _ending(job: Any) -> list[str]:
    sent = counted(job["count"], "rerun" if job["mode"] == "rerun" else "record")
    ending = f"Replay {job['id']} is {job['status']}: it sent {sent}, whose outcomes `firelane runs` shows."
    return [ending, *filter(None, [job["error"]])]


def _awaited(api: Client, job: Any, total: int) -> Any:
    """Outlasts a restart of the API, as the job does."""
    heard = time.monotonic()
    with progress("Starting") as show:
        while job["status"] == "running":
            time.sleep(_POLL_SECONDS)
            try:
                job, heard = api.get("replays", job["id"]), time.monotonic()
                show(f"{job['count']:,} of {total:,} sent. {job['error'] or 'Ctrl-C cancels.'}")
            except (Unreachable, Refused) as error:
                if time.monotonic() > heard + _PATIENCE_SECONDS:
                    raise Failure(
                        error.message, f"Replay {job['id']} goes on; see `firelane replays`."
                    ) from None
                show("Waiting for the API")
    return job


@click.command()
@click.option("--cancel", "id", metavar="ID", help="Stop this one. What it has sent still runs.")
@limit_option
@json_option
def replays(id: str | None, limit: int, as_json: bool) -> None:
    """List replays, or cancel one."""
    api = Client.find()
    if id:
        job = api.post("replays", id, "cancel")
        report(job, as_json, *_ending(job))
    else:
        listing(api.items("replays", most=limit), _COLUMNS, as_json, "No replays.")


@click.command()
@click.argument("id")
@_from_failed_step
@_force
@wait_option
@json_option
def rerun(id: str, wait: bool, as_json: bool, **options: bool | None) -> None:
    """Run one ended run again, on the current definition."""
    api = Client.find()
    try:
        started = api.post("runs", id, "rerun", body=options)
    except Refused as refusal:
        if way := _WAYS_PAST.get(refusal.problem.get("reason", "")):
            raise Failure(refusal.message, way) from None
        raise
    run_reports.started(api, started, wait, as_json)
