"""Stored secrets. A value is never an argument, which the shell's history and `ps` would show."""

import sys

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import grace_option, json_option, listing_group
from firelane_cli.output import Failure, report, when

_COLUMNS: Columns = {
    "NAME": "name",
    "PROJECT": "project",
    "UPDATED": lambda one: when(one["updated_at"]),
    "OLD VALUE UNTIL": lambda one: when(one["grace_until"]),
}


@click.command()
@click.option("--project", metavar="NAME", help="Only this project's.")
@json_option
def list_secrets(project: str | None, as_json: bool) -> None:
    """List names. A value can never be read back."""
    listing(Client.find().items("secrets", project=project), _COLUMNS, as_json, "No secrets.")


secrets = listing_group("secrets", "List, set and delete stored secrets.", list_secrets)


# Extra arguments are let in so that the refusal does not repeat them.
@secrets.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--project", metavar="NAME", help="Default: where it is, or your own, or the default project.")
@grace_option
@json_option
def set_secret(name: str, as_json: bool, **options: str | None) -> None:
    """Store a value from a prompt, or from stdin."""
    if click.get_current_context().args or "=" in name:
        raise click.UsageError("Give only the name. The value is asked for, or read from stdin.")
    stored = Client.find().call("PUT", "secrets", name, body={"value": _value(name), **options})
    report(stored, as_json, f"Stored {name} in the project {stored['project']}.")


def _value(name: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(f"Value of {name}", hide_input=True, err=True))
    try:
        # `echo` and editors end with a newline that is no part of the value.
        value = sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise Failure("The value is not UTF-8 text.") from None
    if not value:
        raise Failure("Nothing came on stdin, so the secret was not changed.")
    return value


@secrets.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a secret. What uses it fails from then on."""
    report(Client.find().call("DELETE", "secrets", name), as_json, f"Deleted {name}.")
