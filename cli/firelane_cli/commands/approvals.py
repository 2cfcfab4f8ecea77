"""Reading what waits for one's approval, and deciding."""

from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import json_option, limit_option, listing_group
from firelane_cli.output import report, when

_WAITING: Columns = {
    "RUN": "run_id",
    "STEP": "step",
    "UNTIL": lambda one: when(one["expires_at"]),
    "QUESTION": lambda one: one["message"].partition("\n")[0],
}


@click.command()
@limit_option
@json_option
def list_approvals(limit: int, as_json: bool) -> None:
    """List what waits for your decision, newest first."""
    listing(Client.find().items("approvals", most=limit), _WAITING, as_json, "Nothing waits for you.")


approvals = listing_group("approvals", "List and decide what waits for your approval.", list_approvals)


@approvals.command()
@click.argument("run")
@json_option
def show(run: str, as_json: bool) -> None:
    """Show a run's approvals in full."""
    found = Client.find().get("runs", run, "approvals")["items"]
    lines = [line for one in found for line in ("", *_in_full(one))][1:]
    report(found, as_json, *(lines or ["That run has no approvals that you can see."]))


def _in_full(one: dict[str, Any]) -> list[str]:
    state = one["status"].replace("_", " ")
    if one["decided_by"]:
        state += f" by {one['decided_by']}, {when(one['decided_at'])}"
    lines = [f"Step {one['step']}: {state}", *(f"> {line}" for line in one["message"].splitlines())]
    lines.append(f"Approvers: {', '.join(one['approvers'])}")
    if one["without_account"]:
        lines.append(f"Cannot sign in: {', '.join(one['without_account'])}")
    return lines + (f"Comment: {one['comment']}".splitlines() if one["comment"] else [])


def _add_decision(decision: str, summary: str) -> None:
    @approvals.command(decision, help=f"{summary} RUN and STEP are as `firelane approvals` lists them.")
    @click.argument("run")
    @click.argument("step")
    @click.option("--comment", "-m", default="", help="Why. It is recorded with the decision.")
    @json_option
    def decide(run: str, step: str, comment: str, as_json: bool) -> None:
        said = {"step": step, "decision": decision, "comment": comment}
        one = Client.find().post("runs", run, "approval", body=said)
        report(one, as_json, *_in_full(one))


_add_decision("approve", "Let a run go on.")
_add_decision("reject", "Fail a run.")
