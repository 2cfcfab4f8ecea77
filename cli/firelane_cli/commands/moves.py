"""Changing the status of automations."""

from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.options import json_option
from firelane_cli.output import Failure, report


def _report(one: Any, as_json: bool) -> None:
    report(one, as_json, f"{one['name']} is {'a draft' if one['status'] == 'draft' else one['status']}.")


def _move(command: str, summary: str, action: str | None = None) -> click.Command:
    @click.command(command, help=summary)
    @click.argument("name")
    @json_option
    def move(name: str, as_json: bool) -> None:
        _report(Client.find().post("automations", name, action or command), as_json)

    return move


def _move_by_name_or_tag(action: str, summary: str) -> click.Command:
    @click.command(action, help=summary)
    @click.argument("name", required=False)
    @click.option("--tag", help="All that have this tag, in place of NAME.")
    @json_option
    def move(name: str | None, tag: str | None, as_json: bool) -> None:
        if name and not tag:
            _report(Client.find().post("automations", name, action), as_json)
        elif tag and not name:
            _move_tagged(tag, action, as_json)
        else:
            raise click.UsageError("Give either a NAME or --tag.")

    return move


def _move_tagged(tag: str, action: str, as_json: bool) -> None:
    moved = Client.find().post("tags", tag, action)
    lines = [f"{action.title()}d {name}." for name in moved["changed"]]
    report(moved, as_json, *lines or [f"Nothing with the tag {tag!r} was {action}d."])
    if moved["refused"]:
        raise Failure(*(f"Cannot {action} {one['name']!r}: {one['reason']}." for one in moved["refused"]))


activate = _move("activate", "Let an automation fire.")
deactivate = _move("deactivate", "Make it a draft again. Its senders are refused.")
pause = _move_by_name_or_tag("pause", "Record its fires as skipped, and run none.")
resume = _move_by_name_or_tag("resume", "End a pause. What was skipped stays skipped.")
cancel = _move("cancel", "Call an automation off. To end one run, use stop.")
archive = _move("archive", "Put an automation away, and keep its history.")
unarchive = _move("unarchive", "Bring one back from the archive or the trash.", "restore")


@click.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Move an automation to the trash."""
    one = Client.find().call("DELETE", "automations", name)
    report(one, as_json, f"{name} is in the trash. `firelane unarchive {name}` brings it back.")
