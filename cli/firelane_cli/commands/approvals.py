"""Approvals."""

import click


@click.group()
def approvals() -> None:
    """Approvals."""
