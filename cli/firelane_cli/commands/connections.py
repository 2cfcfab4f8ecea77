"""Connections."""

import click


@click.group()
def connections() -> None:
    """Connections."""
