"""The commands that run Firelane itself."""

from pathlib import Path

import click

SERVICES = ("api", "ingest-webhook", "ingest-email", "scheduler", "runner", "notifier")

_PORT = click.IntRange(1, 65535)
_host = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
_smtp_port = click.option(
    "--smtp-port", type=_PORT, default=2525, show_default=True, help="For incoming mail."
)


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=".firelane",
    show_default=True,
    help="The folder for the database, blobs and keys.",
)
@click.option("--port", type=_PORT, default=8700, show_default=True, help="For the API and webhooks.")
@_smtp_port
@_host
def up(data: Path, port: int, smtp_port: int, host: str) -> None:
    """Run every service in one process."""
    from firelane_cli.hosting import starting

    starting.up(data, starting.Listening(host, port, smtp_port))


@click.command()
@click.argument("name", type=click.Choice(SERVICES))
@click.option("--port", type=_PORT, default=8700, show_default=True, help="For HTTP, health and metrics.")
@_smtp_port
@_host
def serve(name: str, port: int, smtp_port: int, host: str) -> None:
    """Run one service on Kafka, Postgres and Redis."""
    from firelane_cli.hosting import starting

    starting.serve(name, starting.Listening(host, port, smtp_port))


@click.command()
def migrate() -> None:
    """Create or upgrade the tables and topics."""
    from firelane_cli.hosting import starting

    starting.migrate()
    click.echo("The tables and topics are up to date.")
