"""Bringing work over from other tools."""

import re
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from firelane_cli.client import Client
from firelane_cli.options import FILE, json_option, local_zone
from firelane_cli.output import Failure, counted, report

if TYPE_CHECKING:
    from firelane_cli.crontabs.drafting import Drafts

_MOST_BYTES = 2**20
_SYSTEM = re.compile(r"/etc/(?:crontab$|cron\.d/)")


@click.group("import")
def import_() -> None:
    """Turn another tool's jobs into drafts."""


@import_.command()
@click.argument("file", type=FILE)
@click.option("--timezone", "-z", help="The zone that cron ran in. Default: this machine's.")
@click.option("--system", is_flag=True, help="A user's name stands before each command, as in /etc/cron.d.")
@click.option("--project", metavar="NAME", help="Default: your own, or for an admin the default project.")
@click.option("--prefix", default="", help="Starts each name, such as web1-.")
@click.option("--dry-run", is_flag=True, help="Show the outcome, and change nothing.")
@json_option
def crontab(
    file: BinaryIO,
    timezone: str | None,
    system: bool,
    project: str | None,
    prefix: str,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Make a draft schedule of each job (- is stdin), and list what was left behind."""
    from firelane_cli.crontabs import reading
    from firelane_cli.crontabs.drafting import Drafts

    drafts = Drafts(local_zone(timezone), prefix)
    for entry in reading.entries(_text(file), with_user=system or bool(_SYSTEM.search(file.name))):
        drafts.add(entry)
    if not drafts.automations:
        raise Failure(f"{file.name} has no job that can become a schedule.", *_left(drafts, file.name))
    _save(Client.find(), drafts, project, dry_run)
    lines = [f"+ {name}: {_timing(automation)}" for name, automation in drafts.automations.items()]
    lines.append(f"{'Would make' if dry_run else 'Made'} {counted(len(lines), 'draft')}.")
    if drafts.assumed_zone and not timezone:
        lines.append(f"Times are in this machine's zone, {drafts.timezone}. --timezone names another.")
    lines += [f"The URL of {name} may hold a key, so it is in a secret." for name in drafts.secrets]
    if drafts.left:
        lines += ["", "Not carried over:", *_left(drafts, file.name)]
    left = [{"line": line, "what": what} for line, what in sorted(drafts.left)]
    report({"automations": drafts.automations, "left": left, "dry_run": dry_run}, as_json, *lines)


def _text(file: BinaryIO) -> str:
    data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise Failure(f"{file.name} is larger than 1 MB, so it is hardly a crontab.")
    if b"\0" in data:
        raise Failure(f"{file.name} is binary or UTF-16. Save it as UTF-8.")
    return data.decode("utf-8-sig", errors="replace")


def _save(api: Client, drafts: "Drafts", project: str | None, dry_run: bool) -> None:
    """Nothing that exists is replaced: since an earlier import, somebody may have given it its steps."""
    place = {"project": project} if project else {}
    document = {**place, "automations": drafts.automations}
    secrets = {secret["name"] for secret in api.items("secrets")} if drafts.secrets else set()
    for change in api.call("POST", "apply", body=document, dry_run=True)["changes"]:
        name = change["name"]
        if change["action"] != "created" or secrets & drafts.secrets.get(name, {}).keys():
            drafts.drop(name, f"the whole job: the name {name} is taken. --prefix gives it another")
    if not dry_run:
        api.call("POST", "apply", body=document)
        for values in drafts.secrets.values():
            for name, value in values.items():
                api.call("PUT", "secrets", name, body={**place, "value": value})


def _timing(automation: Any) -> str:
    schedule = automation["trigger"]["schedule"]
    return f"{schedule['cron']} in {schedule['timezone']}"


def _left(drafts: "Drafts", file: str) -> list[str]:
    return [f"{file}:{line}: {what}" for line, what in sorted(drafts.left)]
