"""The entry point."""

import io
import sys
from importlib import import_module
from typing import Any

import click

# By heading in the help: each command's module under `commands`, and its name there.
# The help imports every module, so one imports heavy libraries only inside its commands.
_SECTIONS = {
    "Start here": {
        "up": "servers.up",
        "apply": "definitions.apply",
        "list": "looking.list_",
        "show": "looking.show",
        "runs": "history.runs",
    },
    "Start and stop runs": {
        "run": "firing.run",
        "send": "firing.send",
        "emit": "firing.emit",
        "backfill": "firing.backfill",
        "stop": "history.stop",
        "approvals": "approvals.approvals",
    },
    "Change an automation's status": {
        "activate": "moves.activate",
        "deactivate": "moves.deactivate",
        "pause": "moves.pause",
        "resume": "moves.resume",
        "cancel": "moves.cancel",
        "archive": "moves.archive",
        "delete": "moves.delete",
        "unarchive": "moves.unarchive",
    },
    "When something goes wrong": {
        "why": "on_call.why",
        "investigate": "asking.investigate",
        "doctor": "on_call.doctor",
        "rerun": "replays.rerun",
        "replay": "replays.replay",
        "replays": "replays.replays",
        "dead-letters": "dead_letters.dead_letters",
        "topics": "on_call.topics",
        "inbox": "alerts.inbox",
        "failures": "alerts.failures",
    },
    "Definitions and triggers": {
        "draft": "asking.draft",
        "export": "definitions.export",
        "import": "importing.import_",
        "schema": "definitions.schema",
        "preview": "definitions.preview",
        "rehearse": "rehearsing.rehearse",
        "secrets": "secrets.secrets",
        "webhook": "endpoints.webhook",
        "email": "endpoints.email",
    },
    "Tables, agents and other apps": {
        "tables": "records.tables",
        "agents": "agents.agents",
        "connections": "connections.connections",
        "templates": "templates.templates",
    },
    "The organization": {
        "people": "people.people",
        "groups": "people.groups",
        "tokens": "people.tokens",
        "settings": "organization.settings",
        "projects": "organization.projects",
        "audit": "organization.audit",
    },
    "Operate a deployment": {
        "serve": "servers.serve",
        "migrate": "servers.migrate",
        "backup": "keeping.backup",
        "restore": "keeping.restore",
        "move": "keeping.move",
        "rotate-key": "keeping.rotate_key",
        "reseal": "keeping.reseal",
    },
}
_COMMANDS = {name: place for section in _SECTIONS.values() for name, place in section.items()}

_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), _load(name).get_short_help_str(80)) for name in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)


def _load(name: str) -> click.Command:
    module, _, attribute = _COMMANDS[name].partition(".")
    command: click.Command = getattr(import_module(f"firelane_cli.commands.{module}"), attribute)
    return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Commands find a local `firelane up`, or the server at FIRELANE_URL with FIRELANE_TOKEN.",
)
@click.version_option(package_name="firelane")
def main() -> None:
    """Firelane: triggers, durable runs, and an outcome for every fire."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
