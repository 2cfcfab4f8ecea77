"""Print templates."""

from pathlib import Path
from typing import IO

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import json_option, listing_group
from firelane_cli.output import report

_COLUMNS: Columns = {"NAME": "name", "PAPER": "size", "PROJECT": "project", "DESCRIPTION": "description"}


@click.command()
@json_option
def list_templates(as_json: bool) -> None:
    """List print templates."""
    listing(Client.find().items("templates"), _COLUMNS, as_json, "No print templates.")


templates = listing_group("templates", "List and preview print templates.", list_templates)


@templates.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a template's definition."""
    from firelane_contracts import sources

    one = Client.find().get("templates", name)
    report(one, as_json, *sources.write(one["definition"]).splitlines())


@templates.command()
@click.argument("name")
@click.option("--values", type=click.File("rb"), help="A JSON file of values by token root, for its sample.")
@click.option(
    "--output", "-o", type=click.File("wb", lazy=True), help="NAME.pdf by default; - is standard output."
)
def preview(name: str, values: IO[bytes] | None, output: IO[bytes] | None) -> None:
    """Write a template, filled with its sample, as a PDF."""
    given = values.read().removeprefix(b"\xef\xbb\xbf") if values else b"null"
    pdf = Client.find().exchange("POST", ("templates", name, "preview"), data=b'{"values": %b}' % given)
    if output:
        output.write(pdf)
    else:
        Path(f"{name}.pdf").write_bytes(pdf)
        click.echo(f"Wrote {name}.pdf.")
