"""Connections to other apps."""

from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import json_option, listing_group
from firelane_cli.output import report

_COLUMNS: Columns = {"NAME": "name", "APP": "app", "PROJECT": "project", "STATE": "state", "CAUSE": "cause"}


def _arguments(action: dict[str, Any]) -> str:
    schema = action["arguments"]
    return " ".join(name if name in schema["required"] else f"[{name}]" for name in schema["properties"])


@click.command()
@json_option
def list_connections(as_json: bool) -> None:
    """List connections, and whether each needs authorizing again."""
    listing(Client.find().items("connections"), _COLUMNS, as_json, "No connections.")


connections = listing_group("connections", "List and authorize connections to other apps.", list_connections)


@connections.command()
@json_option
def actions(as_json: bool) -> None:
    """List every app's actions. An argument in brackets is optional."""
    rows = [{"app": app["name"], **one} for app in Client.find().items("apps") for one in app["actions"]]
    listing(rows, {"APP": "app", "ACTION": "name", "ARGUMENTS": _arguments}, as_json, "No apps.")


@connections.command()
@click.argument("name")
@json_option
def authorize(name: str, as_json: bool) -> None:
    """Print the link at which you let an OAuth connection act for you."""
    begun = Client.find().call("POST", "connections", name, "authorize")
    if not as_json:
        click.echo(f"The OAuth client must allow the redirect URI {begun['redirect_uri']}", err=True)
        click.echo("Open this in a browser that is signed in to the console as you:", err=True)
    report(begun, as_json, begun["url"])
