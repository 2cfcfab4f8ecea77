"""Settings, projects and the audit log."""

from collections.abc import Iterator
from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import assignments, json_option, limit_option, listing_group
from firelane_cli.output import Failure, compact, fields, report, when

_PROJECTS: Columns = {
    "NAME": "name",
    "ACCESS": lambda one: "shared" if one["shared"] else "private",
    "OWNER": "owner",
    "MAINTAINERS": lambda one: ", ".join(one["maintainers"]),
    "READERS": lambda one: ", ".join(one["readers"]),
    "CREATED": lambda one: when(one["created_at"]),
}
_AUDIT: Columns = {
    "AT": lambda one: when(one["at"]),
    "ACTOR": "actor",
    "ACTION": "action",
    "WHAT": lambda one: f"{one['kind']} {one['name']}",
    "DETAIL": lambda one: compact(one["detail"]) if one["detail"] else None,
}


def _flattened(rules: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in rules.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, compact(value)


@click.command()
@json_option
def list_settings(as_json: bool) -> None:
    """List every setting with its value."""
    rules = Client.find().get("settings")
    report(rules, as_json, *fields(dict(_flattened(rules))))


settings = listing_group("settings", "List and change the organization's rules.", list_settings)


@settings.command("set")
@click.argument("pairs", metavar="PATH=VALUE...", nargs=-1, required=True)
@json_option
def set_settings(pairs: tuple[str, ...], as_json: bool) -> None:
    """Change settings, all or none.

    A JSON value keeps its type, as in 'alerts.email=["ops@example.com"]'. null returns one to its default.
    """
    patch: dict[str, Any] = {}
    wanted = assignments(pairs)
    for path, value in wanted.items():
        *parents, key = path.split(".")
        level = patch
        for parent in parents:
            if not isinstance(level := level.setdefault(parent, {}), dict):
                raise click.UsageError(f"{path} is inside another setting that is given too.")
        level[key] = value
    rules = Client.find().call("PATCH", "settings", body=patch)
    prefixes = tuple(f"{path}." for path in wanted)
    changed = {path: value for path, value in _flattened(rules) if f"{path}.".startswith(prefixes)}
    report(rules, as_json, *fields(changed))


@click.command()
@json_option
def list_projects(as_json: bool) -> None:
    """List projects. Naming one in a file creates it."""
    listing(Client.find().items("projects"), _PROJECTS, as_json, "No projects.")


projects = listing_group("projects", "List projects, and choose who reaches each.", list_projects)


def _add_sharing(command: str, summary: str, *, shared: bool) -> None:
    @projects.command(command, help=summary)
    @click.argument("name")
    @json_option
    def share(name: str, as_json: bool) -> None:
        project = Client.find().call("PATCH", "projects", name, body={"shared": shared})
        report(project, as_json, f"{name} is {'shared' if project['shared'] else 'private'}.")


_add_sharing("share", "Let everyone read it, and other projects use what it has.", shared=True)
_add_sharing("unshare", "Make a project private.", shared=False)

_whom = click.argument("whom", metavar="PERSON_OR_GROUP...", nargs=-1, required=True)


@projects.command()
@click.argument("name")
@_whom
@click.option("--maintain", is_flag=True, help="Let them change what is in it, too.")
@json_option
def grant(name: str, whom: tuple[str, ...], maintain: bool, as_json: bool) -> None:
    """Let people or groups read a project, or maintain it."""
    _regrant(name, whom, "maintainers" if maintain else "readers", as_json)


@projects.command()
@click.argument("name")
@_whom
@json_option
def revoke(name: str, whom: tuple[str, ...], as_json: bool) -> None:
    """Take back what people or groups were granted."""
    _regrant(name, whom, None, as_json)


def _regrant(name: str, whom: tuple[str, ...], level: str | None, as_json: bool) -> None:
    api = Client.find()
    project, named = api.get("projects", name), {one.lower() if "@" in one else one for one in whom}
    grants = {key: set(project[key]) for key in ("maintainers", "readers")}
    if level is None and (unknown := named.difference(*grants.values())):
        raise Failure(f"{name} has granted nothing to {', '.join(sorted(unknown))}.")
    body = {key: sorted(held | named if key == level else held - named) for key, held in grants.items()}
    project = api.call("PATCH", "projects", name, body=body)
    report(project, as_json, *(f"{key.title()}: {', '.join(project[key]) or 'none'}" for key in grants))


@click.command()
@click.argument("name", required=False)
@click.option("--kind", help="Such as automation or secret.")
@click.option("--actor", help="Only what this person did.")
@click.option("--action", help="Such as pause or update.")
@limit_option
@json_option
def audit(limit: int, as_json: bool, **filters: Any) -> None:
    """List who changed what, newest first."""
    listing(Client.find().items("audit", most=limit, **filters), _AUDIT, as_json, "No entries.")
