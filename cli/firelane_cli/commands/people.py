"""People, groups and API tokens."""

from pathlib import Path
from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import data_option, json_option, listing_group
from firelane_cli.output import Failure, fields, report, say, when

_PEOPLE: Columns = {
    "NAME": "name",
    "ROLE": lambda one: one["role"] + ", investigates" * one["may_investigate"],
    "STATUS": "status",
    "JOINED": lambda one: when(one["joined_at"]),
}
_GROUPS: Columns = {"NAME": "name", "MEMBERS": lambda one: ", ".join(one["members"])}
_TOKENS: Columns = {
    "NAME": "name",
    "CREATED": lambda one: when(one["created_at"]),
    "LAST USED": lambda one: when(one["last_used_at"]),
    "EXPIRES": lambda one: when(one["expires_at"]),
}

_ROLE = click.Choice(("viewer", "member", "admin"))
_name = click.argument("name")
_person = click.option("--person", metavar="NAME", help="Another person's, for an admin.")


@click.command()
@json_option
def list_people(as_json: bool) -> None:
    """List everyone, with their role."""
    listing(Client.find().items("people"), _PEOPLE, as_json, "Nobody.")


people = listing_group("people", "List, add and disable people, and set their roles.", list_people)


@people.command()
@json_option
def me(as_json: bool) -> None:
    """Show whose token this is."""
    one = Client.find().get("me")
    report(one, as_json, *fields({key.title(): one[key] for key in ("name", "email", "role", "project")}))


@people.command()
@click.argument("email")
@click.option("--role", type=_ROLE, default="member", show_default=True)
@json_option
def add(as_json: bool, **person: Any) -> None:
    """Make someone's account, to be given groups and projects.

    No token can let a person in. Their link comes from the console, or from `people link` on the server.
    """
    added = Client.find().post("people", body=person)
    how = f"Send the invitation from the console, or run on the server: firelane people link {added['name']}"
    report(added, as_json, f"Added {added['name']}.", how)


@people.command("set")
@_name
@click.option("--role", type=_ROLE)
@click.option("--investigate/--no-investigate", default=None, help="Whether an admin may investigate runs.")
@json_option
def set_person(name: str, role: str | None, investigate: bool | None, as_json: bool) -> None:
    """Change what someone may do."""
    if role is None and investigate is None:
        raise click.UsageError("Give --role, --investigate or --no-investigate.")
    _change(name, as_json, role=role, may_investigate=investigate)


@people.command()
@_name
@json_option
def disable(name: str, as_json: bool) -> None:
    """End their sessions and revoke their tokens."""
    _change(name, as_json, disabled=True)


@people.command()
@_name
@json_option
def enable(name: str, as_json: bool) -> None:
    """Let them sign in again."""
    _change(name, as_json, disabled=False)


@people.command()
@_name
@json_option
def reset(name: str, as_json: bool) -> None:
    """Mail them a link that sets a new password."""
    issued = Client.find().post("people", name, "reset")
    if not issued["mailed"]:
        raise Failure("The mail server did not take the link. The API's log has the cause.")
    report(issued, as_json, f"Mailed a link to {issued['name']}.")


@people.command()
@click.argument("name", default="admin")
@data_option("The data folder of up, unless FIRELANE_DATABASE_URL is set.")
def link(name: str, data: Path) -> None:
    """On the server: print a link that sets a password.

    It needs the database and no token, so it works when nobody can sign in. NAME defaults to the first admin.
    """
    from firelane_cli.upkeep.rescuing import password_link

    say(password_link(data, name))


def _change(name: str, as_json: bool, **wanted: Any) -> None:
    one = Client.find().call("PATCH", "people", name, body=wanted)
    investigates = ", may investigate" * one["may_investigate"]
    report(one, as_json, f"{one['name']}: {one['role']}, {one['status']}{investigates}")


@click.command()
@json_option
def list_groups(as_json: bool) -> None:
    """List groups with their members."""
    listing(Client.find().items("groups"), _GROUPS, as_json, "No groups. Make one: firelane groups set NAME")


groups = listing_group("groups", "List and change groups of people.", list_groups)


@groups.command("set")
@_name
@click.argument("members", metavar="[PERSON]...", nargs=-1)
@json_option
def set_group(name: str, members: tuple[str, ...], as_json: bool) -> None:
    """Create a group, or replace its members."""
    group = Client.find().call("PUT", "groups", name, body={"members": list(members)})
    report(group, as_json, f"{name}: {', '.join(group['members']) or 'nobody'}")


@groups.command("delete")
@_name
@json_option
def delete_group(name: str, as_json: bool) -> None:
    """Delete a group, and the access that it gave."""
    report(Client.find().call("DELETE", "groups", name), as_json, f"Deleted {name}.")


@click.command()
@_person
@json_option
def list_tokens(person: str | None, as_json: bool) -> None:
    """List your tokens. Their values are not kept."""
    listing(Client.find().items("tokens", person=person), _TOKENS, as_json, "No tokens.")


tokens = listing_group("tokens", "List, create and revoke API tokens.", list_tokens)


@tokens.command()
@_name
@click.option("--expires-in", metavar="DURATION", help="Such as 90d. Default: never.")
@json_option
def create(as_json: bool, **new: str | None) -> None:
    """Make a token that acts as you, and show it once."""
    minted = Client.find().post("tokens", body=new)
    report(minted, as_json, minted["token"])


@tokens.command()
@_name
@_person
@json_option
def revoke(name: str, person: str | None, as_json: bool) -> None:
    """Revoke a token at once."""
    report(Client.find().call("DELETE", "tokens", name, person=person), as_json, f"Revoked {name}.")
