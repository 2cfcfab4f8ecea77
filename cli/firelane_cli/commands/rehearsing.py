"""Rehearsing."""

import click


@click.group()
def rehearse() -> None:
    """Rehearse."""
