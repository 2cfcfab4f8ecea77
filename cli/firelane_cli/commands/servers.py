"""The commands that run Firelane itself."""

import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import click

from firelane_cli.options import FILE, data_option

SERVICES = ("api", "ingest-webhook", "ingest-email", "scheduler", "runner", "notifier")

_PORT = click.IntRange(1, 65535)
_host = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
_smtp_port = click.option(
    "--smtp-port", type=_PORT, default=2525, show_default=True, help="For incoming mail."
)


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=FILE)
@data_option("The folder for the database, blobs and keys.")
@click.option("--port", type=_PORT, default=8700, show_default=True, help="For the API and webhooks.")
@_smtp_port
@_host
@click.option(
    "--show-secrets/--hide-secrets",
    default=None,
    help="Whether to print URLs, addresses, new secrets and the setup link. "
    "Default: only on a terminal, but the link also where the console is served on loopback alone.",
)
def up(
    files: tuple[BinaryIO, ...], data: Path, port: int, smtp_port: int, host: str, show_secrets: bool | None
) -> None:
    """Run every service in one process, with these files active."""
    import asyncio

    from firelane_cli.applying import bundles

    projects = bundles(files)
    for bundle in projects:
        bundle.validate()

    _without_collections()
    from firelane_cli.hosting import starting
    from firelane_cli.hosting.data_folder import DataFolder
    from firelane_cli.welcome import Welcome

    listening = starting.Listening(host, port, smtp_port)
    show = sys.stdout.isatty() if show_secrets is None else show_secrets
    with ExitStack() as until_exit:
        welcome = Welcome(DataFolder(data), listening, show, until_exit)
        # In a thread, since it calls the API that this loop serves.
        starting.up(
            data,
            listening,
            lambda settings: asyncio.to_thread(welcome, settings, projects),
            show_link=show or show_secrets,
        )


@click.command()
@click.argument("name", type=click.Choice(SERVICES))
@click.option("--port", type=_PORT, default=8700, show_default=True, help="For HTTP, health and metrics.")
@_smtp_port
@_host
def serve(name: str, port: int, smtp_port: int, host: str) -> None:
    """Run one service on Kafka, Postgres and Redis."""
    _without_collections()
    from firelane_cli.hosting import starting

    starting.serve(name, starting.Listening(host, port, smtp_port))


@click.command()
def migrate() -> None:
    """Create or upgrade the tables and topics."""
    from firelane_cli.hosting import starting

    starting.migrate(show_link=sys.stdout.isatty())
    click.echo("The tables and topics are up to date.")


def _without_collections() -> None:
    """Looking for garbage among imports is a fifth of the start-up. The process turns it on again."""
    gc.disable()
