"""The entry point."""

from importlib import import_module

import click

# Each command's module under `commands`, and its name there.
_COMMANDS = {
    "up": "servers.up",
    "serve": "servers.serve",
    "migrate": "servers.migrate",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(".")
        command: click.Command = getattr(import_module(f"firelane_cli.commands.{module}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="firelane")
def main() -> None:
    """Firelane: triggers, durable runs, and an outcome for every fire."""
