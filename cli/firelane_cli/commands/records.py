"""Records."""

import click


@click.group()
def tables() -> None:
    """Tables."""
