"""Agents."""

import click


@click.group()
def agents() -> None:
    """Agents."""
