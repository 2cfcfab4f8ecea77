"""Looking at automations and workflows."""

from typing import Any

import click

from firelane_cli.client import Client, Refused
from firelane_cli.columns import Columns, listing
from firelane_cli.options import json_option
from firelane_cli.output import Failure, counted, fields, report, when

_AUTOMATIONS: Columns = {
    "NAME": "name",
    "STATUS": "status",
    "TRIGGER": "trigger",
    "LAST RUN": lambda one: (one["health"]["last_run"] or {}).get("status"),
    "NEXT RUN": lambda one: when(next(iter(one["next_runs"]), None)),
    "PROJECT": "project",
    "TAGS": lambda one: ",".join(one["tags"]),
}
_WORKFLOWS: Columns = {"NAME": "name", "VERSION": "version", "PROJECT": "project", "ABOUT": "description"}
_VERSIONS: Columns = {"VERSION": "version", "SAVED": lambda one: when(one["at"]), "BY": "author"}

workflow_option = click.option(
    "--workflow", is_flag=True, help="The workflow, if an automation has its name."
)
versions_option = click.option(
    "--versions", is_flag=True, help="List its versions; --json has each one's definition."
)


def list_versions(api: Client, section: str, name: str, as_json: bool) -> None:
    listing(api.items(section, name, "versions"), _VERSIONS, as_json, "No versions.")


def find(api: Client, name: str, workflow: bool) -> tuple[str, Any]:
    """The automation of that name, or else the workflow, with the API's path for its kind."""
    for section in ("workflows",) if workflow else ("automations", "workflows"):
        try:
            return section, api.get(section, name)
        except Refused as refusal:
            if refusal.status != 404 or workflow or repr(name[:100]) not in refusal.message:
                raise
    raise Failure(f"There is no automation or workflow {name!r}. `firelane list` shows the automations.")


@click.command("list")
@click.option("--status", help="Such as active or paused. The trash shows only with trashed.")
@click.option("--tag", help="Only those with this tag.")
@click.option("--trigger", metavar="KIND", help="Such as webhook or schedule.")
@click.option("--project", metavar="NAME", help="Only this project's.")
@click.option("--search", help="Only those whose name contains this.")
@click.option("--owner", metavar="NAME", help="Only this person's.")
@click.option("--cadence", help="Of schedules: minutes, hourly, daily, weekly, monthly or once.")
@click.option("--senders", help="Only email triggers that are open, or keep to an allowlist.")
@click.option("--failing", is_flag=True, default=None, help="Only those whose last counted run failed.")
@click.option("--workflows", is_flag=True, help="List workflows instead.")
@json_option
def list_(workflows: bool, as_json: bool, **filters: Any) -> None:
    """List automations."""
    if not workflows:
        empty = "None match." if any(filters.values()) else "No automations. Add some with `firelane apply`."
        listing(Client.find().items("automations", **filters), _AUTOMATIONS, as_json, empty)
    elif any(value for name, value in filters.items() if name != "project"):
        raise click.UsageError("Workflows can be filtered only by --project.")
    else:
        listing(Client.find().items("workflows", **filters), _WORKFLOWS, as_json, "No workflows.")


@click.command()
@click.argument("name")
@workflow_option
@versions_option
@json_option
def show(name: str, workflow: bool, versions: bool, as_json: bool) -> None:
    """Show an automation or a workflow in full."""
    from firelane_contracts import sources

    api = Client.find()
    section, one = find(api, name, workflow)
    if versions:
        return list_versions(api, section, name, as_json)
    facts = {
        section.removesuffix("s").title(): one["name"],
        "About": one["description"],
        "Project": one["project"],
        "Owner": one["owner"],
        "Version": f"{one['version']}, saved {when(one['updated_at'])}",
        **(_state(one) | _health(one) if section == "automations" else {"Used by": one["automations"]}),
    }
    return report(one, as_json, *fields(facts), "", *sources.write(one["definition"]).splitlines())


def _state(one: Any) -> dict[str, Any]:
    return {
        "Status": one["status"],
        "Trigger": one["schedule"] or one["trigger"],
        "URL": one["webhook_url"],
        "Webhook": "switched off" if one["webhook_enabled"] is False else None,
        "Address": one["email_address"],
        "Senders": "anyone" if one["open"] else None,
        "Next runs": [when(time) for time in one["next_runs"]],
    }


def _health(one: Any) -> dict[str, Any]:
    health, refused, mailbox = one["health"], one["refused_senders"], one["mailbox_health"]
    last, rate, since = health["last_run"], health["success_rate"], when(health["failing_since"])
    facts = {
        "Last run": last and f"{last['status']} at {when(last['at'])} ({last['id']})",
        "Success": None if rate is None else f"{rate:.0%} of recent runs",
        "Failing": since and f"since {since}, {counted(health['streak'], 'failure')} in a row",
        "Mailbox": mailbox and f"{mailbox['error'] or 'healthy'} since {when(mailbox['since'])}",
    }
    if refused and refused["minutes"]:
        domains = counted(refused["domains"], "domain")
        facts["Refused"] = (
            f"mail from {domains} in {refused['days']} days, last at {when(refused['last_at'])}"
        )
    return facts
