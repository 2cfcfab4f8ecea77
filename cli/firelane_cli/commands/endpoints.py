"""The URLs, addresses and secrets of triggers."""

from typing import Any, BinaryIO

import click

from firelane_cli.client import Client
from firelane_cli.options import FILE, grace_option, json_in, json_option
from firelane_cli.output import Failure, compact, counted, report, when
from firelane_cli.signed_curl import signed_curl

_name = click.argument("name")


@click.group()
def webhook() -> None:
    """Rotate a webhook's secret or URL, or switch it off."""


@click.group()
def email() -> None:
    """Rotate an email trigger's address, or close it."""


def _having(api: Client, name: str, trigger: str) -> Any:
    """One operation rotates both URLs and addresses, and the wrong one cannot be brought back."""
    one = api.get("automations", name)
    if one["trigger"] != trigger:
        raise Failure(f"This is for {trigger} triggers, and {name!r} has {one['trigger']}.")
    return one


@webhook.command("rotate-secret")
@_name
@grace_option
@json_option
def rotate_secret(name: str, grace: str | None, as_json: bool) -> None:
    """Mint a new signing secret, and show it once."""
    api = Client.find()
    one = _having(api, name, "webhook")
    new = api.post("automations", name, "rotate-secret", body={"grace": grace})
    old = f"works until {when(new['grace_until'])}" if new["grace_until"] else "is void"
    lines = [f"Secret: {new['webhook_secret']}", f"It is shown only this once. The old one {old}."]
    if one["webhook_url"] and one["definition"]["trigger"]["webhook"].get("signature", "native") == "native":
        lines += ["", signed_curl(one["webhook_url"], new["webhook_secret"])]
    report(new, as_json, *lines)


def _add_rotation(group: click.Group, command: str, key: str, noun: str) -> None:
    @group.command(command, help=f"Mint a new {noun}. The old one is void at once.")
    @_name
    @json_option
    def rotate(name: str, as_json: bool) -> None:
        api = Client.find()
        _having(api, name, str(group.name))
        new = api.post("automations", name, "rotate-address")
        report(new, as_json, new[key])


def _add_switch(switch: str, summary: str) -> None:
    @webhook.command(switch, help=summary)
    @_name
    @json_option
    def turn(name: str, as_json: bool) -> None:
        one = Client.find().post("automations", name, "webhook", switch)
        report(one, as_json, f"The webhook of {name} is {switch}.")


_add_rotation(webhook, "rotate-url", "webhook_url", "URL")
_add_rotation(email, "rotate-address", "email_address", "address")
_add_switch("on", "Accept deliveries again.")
_add_switch("off", "Answer 404, and keep the URL and the secret.")


@webhook.command("test-mapping")
@click.argument("name", required=False, metavar="[NAME]")
@click.argument("file", required=False, metavar="FILE")
@click.option("--items", type=FILE, help="A JSON file with a mapping to try, in place of NAME's own.")
@json_option
def test_mapping(name: str | None, file: str | None, items: BinaryIO | None, as_json: bool) -> None:
    """Show the items made of a sample. Nothing runs."""
    if file is None:
        name, file = None, name
    if file is None or not (name or items):
        raise click.UsageError("Give a FILE, after a NAME or with --items.")
    body = {
        "payload": json_in(FILE(file, ctx=click.get_current_context())),
        "items": items and json_in(items),
    }
    path = ("automations", name, "mapping") if name else ("mappings", "preview")
    mapped = Client.find().post(*path, body=body)
    shown = f", of which these are the first {len(mapped['items'])}" * (
        len(mapped["items"]) < mapped["count"]
    )
    report(mapped, as_json, f"{counted(mapped['count'], 'item')}{shown}.", *map(compact, mapped["items"]))


@email.command()
@_name
@json_option
def close(name: str, as_json: bool) -> None:
    """Return to the allowlist. Without one, it is paused."""
    one = Client.find().post("automations", name, "close")
    report(one, as_json, f"{name} takes mail from its allowlist only. Its status is {one['status']}.")
