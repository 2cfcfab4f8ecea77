"""The inbox and the failure queue."""

from typing import Any

import click

from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.options import automation_option, json_option, limit_option, listing_group
from firelane_cli.output import counted, report, when

_TOLD: Columns = {"ID": "id", "AT": lambda one: when(one["at"])}
_NOTIFICATIONS: Columns = {**_TOLD, "NEW": lambda one: None if one["read"] else "yes", "WHAT": "title"}
_FAILURES: Columns = {**_TOLD, "FAILURES": "failures", "WHAT": "title", "RUN": "run_id"}


@click.command()
@click.option("--unread", is_flag=True, help="Only those not yet read.")
@click.option("--kind", help="Such as run_failed.")
@automation_option
@limit_option
@json_option
def list_inbox(unread: bool, limit: int, as_json: bool, **filters: Any) -> None:
    """List your notifications, unread first."""
    found = Client.find().items("notifications", most=limit, read=False if unread else None, **filters)
    listing(found, _NOTIFICATIONS, as_json, "No notifications.")


inbox = listing_group("inbox", "List and read your notifications.", list_inbox)


@inbox.command()
@click.argument("id", required=False)
@click.option("--all", "everything", is_flag=True, help="Mark all as read.")
@json_option
def read(id: str | None, everything: bool, as_json: bool) -> None:
    """Show a notification and mark it as read."""
    if everything == (id is not None):
        raise click.UsageError("Give either an ID or --all.")
    if id is None:
        answer = Client.find().post("notifications", "read")
        report(answer, as_json, f"Marked {counted(answer['marked'], 'notification')} as read.")
    else:
        one = Client.find().post("notifications", id, "read")
        report(one, as_json, one["title"], "", *one["text"].splitlines())


@click.command()
@click.option("--status", help="open (the default), acknowledged or abandoned.")
@automation_option
@limit_option
@json_option
def list_failures(limit: int, as_json: bool, **filters: Any) -> None:
    """List incidents, newest first."""
    found = Client.find().items("failures", most=limit, **filters)
    listing(found, _FAILURES, as_json, f"No {filters['status'] or 'open'} failures.")


failures = listing_group("failures", "List and handle incidents that need a person.", list_failures)


def _add_handling(action: str, summary: str) -> None:
    @failures.command(action, help=summary)
    @click.argument("id")
    @json_option
    def handle(id: str, as_json: bool) -> None:
        one = Client.find().post("failures", id, action)
        report(one, as_json, f"Failure {one['id']} is {one['status']}.")


_add_handling("acknowledge", "Say that somebody is seeing to it.")
_add_handling("abandon", "Say that nobody will see to it.")
