"""Asking a model to draft an automation, or to repair one."""

import sys
from typing import Any

import click

from firelane_cli import run_reports
from firelane_cli.client import Client
from firelane_cli.options import confirm, json_option, local_zone, yes_option
from firelane_cli.output import Failure, fields, print_json, progress, report, say, when


@click.command()
@click.argument("request", nargs=-1, required=True)
@click.option("--name", help="Save it under this name. Default: the model's choice.")
@click.option("--project", metavar="NAME", help="Default: your own, or the default project.")
@click.option("--timezone", "-z", help="The zone that its times are meant in. Default: this machine's.")
@yes_option
@json_option
def draft(
    request: tuple[str, ...],
    name: str | None,
    project: str | None,
    timezone: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Have a model draft an automation from a sentence, to review and save."""
    api = Client.find()
    wish = {"request": " ".join(request), "timezone": local_zone(timezone), "project": project}
    with progress("Asking the model"):
        drafted = api.post("drafts", body=wish)
    if not as_json:
        _show_draft(drafted)
    name, saved = name or drafted["name"], None
    if _agreed(f"Save it as the draft {name}?", yes, as_json):
        confirmed = {"name": name, "project": drafted["project"], "definition": drafted["definition"]}
        saved = api.post("drafts", "save", body=confirmed)
    lines = (
        [f"Saved as a draft. It does not fire until `firelane activate {name}`.", *_minted(saved)]
        if saved
        else []
    )
    report(drafted | {"saved": saved}, as_json, *lines)


@click.command()
@click.argument("name")
@yes_option
@json_option
def investigate(name: str, yes: bool, as_json: bool) -> None:
    """Have a model explain why an automation fails, and propose a repair."""
    api = Client.find()
    with progress("Asking the model"):
        found = api.post("automations", name, "investigate")
    proposal = found["proposal"]
    if not as_json:
        _show_findings(found)
    if proposal and yes and proposal["new_contacts"]:
        report(found, as_json)
        raise Failure("Nothing was applied: --yes does not confirm a repair that contacts something new.")
    if not (proposal and _agreed("Apply it, and run the latest failed run again for real?", yes, as_json)):
        report(found, as_json)
        return
    repaired = api.post("automations", name, "repair", body={"proposal": proposal["token"]})
    if not as_json:
        say("Applied.", *_minted(repaired["applied"]), "")
    run = repaired["run_id"] and run_reports.ended(api, repaired["run_id"])
    if as_json:
        print_json(found | repaired | {"run": run})
    else:
        say(*run_reports.described(run) if run else [f"There is no test run. {repaired['not_run']}"])
    if not (run and run["status"] == "succeeded"):
        raise click.exceptions.Exit(1)


def _agreed(question: str, yes: bool, as_json: bool) -> bool:
    """With nobody there to ask, showing it is all that was wanted."""
    if not yes and (as_json or not sys.stdin.isatty()):
        say("Nothing was changed. --yes confirms without asking.", err=True)
        return False
    confirm(question, yes)
    return True


def _show_draft(drafted: Any) -> None:
    """Only the definition goes to stdout, so that it can be kept as a file."""
    facts = {
        "The model says": drafted["explanation"].splitlines(),
        "Runs": drafted["schedule"] or f"on its {drafted['trigger']} trigger",
        "Next": [when(at) for at in drafted["next_runs"]],
        "Contacts": _contacts(drafted["contacts"]) or "nobody and nothing",
        "Warning": drafted["warnings"],
    }
    say(*drafted["yaml"].splitlines())
    say("", *fields(facts), "", err=True)


def _show_findings(found: Any) -> None:
    say(*fields({"The model says": found["explanation"].splitlines(), "Not valid": found["rejected"]}), "")
    if not (proposal := found["proposal"]):
        say("There is no change to confirm.")
        return
    for change in proposal["changes"]:
        say(f"This changes the {change['kind']} {change['name']}:", *change["diff"], "")
    facts = {
        "Also affects": proposal["also_affects"],
        "New": _contacts(proposal["new_contacts"]) or "no host, recipient or secret",
        "Warning": proposal["warnings"],
    }
    say(*fields(facts), "")


def _contacts(contacts: list[Any]) -> list[str]:
    return [f"{one['kind']}: {one['name']} {one['how']}" for one in contacts]


def _minted(applied: Any) -> list[str]:
    minted = [one for one in applied["changes"] if one["webhook_secret"]]
    return [
        line
        for one in minted
        for line in fields(
            {"URL": one["webhook_url"], "Secret": f"{one['webhook_secret']}  (shown only this once)"}
        )
    ]
