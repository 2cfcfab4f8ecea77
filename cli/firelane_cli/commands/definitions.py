"""Applying and exporting definitions."""

from typing import Any, BinaryIO

import click

from firelane_cli.client import Client, located
from firelane_cli.options import FILE, TIME, json_option
from firelane_cli.output import compact, counted, fields, print_json, progress, report, say

_SIGNS = {"created": "+", "updated": "~", "trashed": "-"}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("--activate", is_flag=True, help="New automations start active, not as drafts.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--prune", is_flag=True, help="Move what the project has and the files lack to the trash.")
@json_option
def apply(files: tuple[BinaryIO, ...], as_json: bool, **options: bool) -> None:
    """Add and update definitions from files (- is stdin).

    The files of one project are applied together: all of them, or nothing.
    """
    from firelane_cli.applying import bundles

    projects, api = bundles(files), Client.find()
    applied: dict[str, Any] = {"changes": [], "warnings": [], "dry_run": options["dry_run"]}
    done = 0
    try:
        with progress(f"Applying {counted(len(files), 'file')}"):
            for bundle in projects:
                answer = bundle.apply(api, **options)
                applied["changes"] += answer["changes"]
                applied["warnings"] += answer["warnings"]
                done += 1
    finally:
        # A later project's refusal must not swallow the secrets minted for an earlier one.
        if done:
            (print_json if as_json else _report)(applied)


def _report(applied: Any) -> None:
    changes, dry_run = applied["changes"], applied["dry_run"]
    for change in changes:
        if change["action"] != "unchanged":
            say(*_change(change))
    actions = [change["action"] for change in changes]
    counts = [f"{actions.count(one)} {one}" for one in (*_SIGNS, "unchanged") if one in actions]
    say(f"{'Dry run, nothing changed' if dry_run else 'Applied'}: {', '.join(counts) or 'no definitions'}.")
    if not dry_run and any(one["action"] == "created" and one["status"] == "draft" for one in changes):
        say("A draft does not fire until `firelane activate NAME`.")
    say(*(f"Warning: {warning}" for warning in applied["warnings"]), err=True)


def _change(change: Any) -> list[str]:
    facts = ", ".join(filter(None, (change["action"], f"version {change['version']}", change["status"])))
    secret = change["webhook_secret"] and f"{change['webhook_secret']}  (shown only this once)"
    reached = {"URL": change["webhook_url"], "Address": change["email_address"], "Secret": secret}
    return [
        f"{_SIGNS[change['action']]} {change['kind']} {change['name']}: {facts}",
        *(f"    {line}" for difference in change["diff"] for line in _difference(difference)),
        *fields(reached, "    "),
    ]


def _difference(difference: Any) -> list[str]:
    sides = (("-", difference["before"]), ("+", difference["after"]))
    return [
        f"{sign} {located(difference['path'], _visible(compact(side)))}"
        for sign, side in sides
        if side is not None
    ]


def _visible(text: str) -> str:
    """Two lines that differ by a no-break or zero-width space must not look alike."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@click.command()
@click.option("--project", metavar="NAME", help="Default: your own, or the default project.")
@json_option
def export(project: str | None, as_json: bool) -> None:
    """Print a project as a definitions file."""
    from firelane_contracts import sources

    document = Client.find().get("export", project=project)
    if as_json:
        print_json(document)
    else:
        click.echo(sources.write(document).encode(), nl=False)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a definitions file."""
    print_json(Client.find().get("schema"))


@click.command()
@click.argument("cron")
@click.option("--timezone", "-z", default="UTC", show_default=True, help="Such as Europe/Stockholm.")
@click.option("--after", type=TIME, help="Default: now.")
@click.option("--count", "-n", type=int, default=5, show_default=True)
@json_option
def preview(as_json: bool, **request: Any) -> None:
    """Show when a cron expression (in quotes) fires."""
    from datetime import datetime

    from firelane_contracts.schedules import zone

    answer = Client.find().post("schedules", "preview", body=request)
    local = {at: datetime.fromisoformat(at).astimezone(zone(request["timezone"])) for at in answer["times"]}
    lines = [f"{moment:%a %Y-%m-%d %H:%M %Z}  {at}" for at, moment in local.items()]
    report(answer, as_json, answer["description"], *lines)
