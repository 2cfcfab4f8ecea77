"""People."""

import click


@click.group()
def people() -> None:
    """People."""


@click.group()
def groups() -> None:
    """Groups."""


@click.group()
def tokens() -> None:
    """Tokens."""
