"""Records that a service could not handle."""

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import confirm, json_option, limit_option, listing_group, yes_option
from firelane_cli.output import counted, fields, report, when

_COLUMNS: Columns = {
    "ID": "id",
    "REJECTED": lambda one: when(one["at"]),
    "TOPIC": "topic",
    "GROUP": "group",
    "STATUS": "status",
    "CAUSE": "cause",
}
_id = click.argument("id", required=False)
_all = click.option("--all", "every", is_flag=True, help="All that are open.")


@click.command()
@click.option("--status", type=click.Choice(["open", "redriven", "discarded", "any"]), default="open")
@limit_option
@json_option
def list_letters(status: str, limit: int, as_json: bool) -> None:
    """List them, newest first."""
    letters = Client.find().items("dead-letters", most=limit, status=status)
    listing(letters, _COLUMNS, as_json, "No dead letters.")


dead_letters = listing_group("dead-letters", "List, show, redrive and discard dead letters.", list_letters)


@dead_letters.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show one, with its record."""
    one = Client.find().get("dead-letters", id)
    settled = f" by {one['settled_by']} at {when(one['settled_at'])}" if one["settled_by"] else ""
    facts = {
        "Status": one["status"] + settled,
        "From": f"{one['topic']}, partition {one['partition']}, offset {one['offset']}",
        "Rejected": f"by {one['group']} at {when(one['at'])}",
        "Cause": one["cause"],
        "Key": one["key"],
        "Value": one["text"],
    }
    report(one, as_json, *fields(facts))


@dead_letters.command()
@_id
@_all
@yes_option
@json_option
def redrive(id: str | None, every: bool, yes: bool, as_json: bool) -> None:
    """Put a record back on its topic, once the cause is fixed."""
    _settle("redrive", "Redrove", id, every, yes, as_json)


@dead_letters.command()
@_id
@_all
@yes_option
@json_option
def discard(id: str | None, every: bool, yes: bool, as_json: bool) -> None:
    """Mark a record as given up on."""
    _settle("discard", "Discarded", id, every, yes, as_json)


def _settle(action: str, done: str, id: str | None, every: bool, yes: bool, as_json: bool) -> None:
    if every == (id is not None):
        raise click.UsageError("Give either an id or --all.")
    if id is not None:
        report(Client.find().post("dead-letters", id, action), as_json, f"{done} {id}.")
        return
    confirm(f"{action.capitalize()} every open dead letter?", yes)
    totals = Client.find().post("dead-letters", action)
    lines = [f"{done} {counted(totals['count'], 'dead letter')}."]
    if totals["left_open"]:
        lines.append(f"Left open: {totals['left_open']:,} from topics that Firelane does not write to.")
    report(totals, as_json, *lines)
