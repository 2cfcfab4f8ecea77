"""Runs as people read them, and waiting for one to end."""

import time
from typing import Any

import click

from firelane_cli.client import Client, Refused
from firelane_cli.columns import Columns
from firelane_cli.output import compact, fields, lasting, progress, report, when
from firelane_contracts.statuses import LIVE

_SHOWN_OUTPUT = 300
_PATIENCE_SECONDS = 60


def note(run: Any) -> str:
    """Why it failed or did not run, or what it waits for."""
    until = run["wake_at"] and run["status"] in LIVE and f"until {when(run['wake_at'])}"
    return run["error"] or ": ".join(filter(None, (run["reason"], run["detail"]))) or until or ""


COLUMNS: Columns = {
    "ID": "id",
    "AUTOMATION": lambda run: run["automation"] or run["workflow"],
    "STATUS": "status",
    "ACCEPTED": lambda run: when(run["accepted_at"]),
    "TOOK": lambda run: lasting(run["duration"]),
    "NOTE": note,
}


def described(run: Any) -> list[str]:
    lines = fields(
        {
            "Run": run["id"],
            "Automation": run["automation"],
            "Workflow": run["workflow"],
            "Version": run["version"],
            "Status": run["status"] + (", stopping" if run["stopping"] and run["status"] in LIVE else ""),
            "Note": note(run),
            "Blocked by": run["blocked_by"],
            "Started by": run["started_by"] or f"its {run['trigger']} trigger",
            "Rerun of": run["rerun_of"],
            "Slot": when(run["slot"]),
            "Count": run["count"],
            "Accepted": when(run["accepted_at"]),
            "Ended": when(run["ended_at"]),
            "Took": lasting(run["duration"]),
        }
    )
    for step in run["steps"] or []:
        lines += ["", *_step(step)]
    return lines


def _step(step: Any) -> list[str]:
    name = f"{step['kind']} ({step['id']})" if step["id"] else step["kind"]
    facts = (
        step["status"],
        step.get("kept") and "kept from the earlier run",
        lasting(step["duration"]),
        step["attempts"] > 1 and f"{step['attempts']} attempts",
    )
    result = None if step.get("output") is None else compact(step["output"])
    if result and len(result) > _SHOWN_OUTPUT:
        result = f"{result[:_SHOWN_OUTPUT]}… (--json has it all)"
    details = {"Until": when(step["until"]), "Error": step["error"], "Log": step["log"], "Result": result}
    return [f"Step {step['path']}  {name}: {', '.join(filter(None, facts))}", *fields(details, "  ")]


def started(api: Client, answer: Any, wait: bool, as_json: bool) -> None:
    id = answer["run_id"]
    if wait:
        watch(api, id, as_json)
    elif answer.get("reason"):
        report(answer, as_json, f"Run {id} was {answer['status']}: {answer['detail'] or answer['reason']}")
    else:
        report(answer, as_json, f"Accepted. See it with: firelane runs {id}")


def watch(api: Client, id: str, as_json: bool) -> None:
    """Show the run once it has ended, and exit with 1 unless it succeeded."""
    run = ended(api, id)
    report(run, as_json, *described(run))
    if run["status"] != "succeeded":
        raise click.exceptions.Exit(1)


def ended(api: Client, id: str) -> Any:
    pause, deadline = 0.02, time.monotonic() + _PATIENCE_SECONDS
    with progress(f"Waiting for run {id}") as show:
        while True:
            try:
                run = api.get("runs", id)
            except Refused as refusal:
                # Behind a backlog, an accepted fire has no run yet.
                if refusal.status not in (404, 503) or time.monotonic() > deadline:
                    raise
            else:
                if run["status"] not in LIVE:
                    return run
                deadline = time.monotonic() + _PATIENCE_SECONDS
                show(f"Run {id} is {run['status']} {note(run)}")
            time.sleep(pause := min(pause * 1.5, 1))
