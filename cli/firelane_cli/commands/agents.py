"""Saved agents, and what models have been asked."""

import click

from firelane_cli import run_reports
from firelane_cli.client import Client
from firelane_cli.columns import Columns, listing
from firelane_cli.commands.looking import list_versions, versions_option
from firelane_cli.options import assignments, json_option, listing_group, wait_option
from firelane_cli.output import Failure, fields, report, when

_COLUMNS: Columns = {
    "NAME": "name",
    "PROJECT": "project",
    "UPDATED": lambda one: when(one["updated_at"]),
    "DESCRIPTION": "description",
}


@click.command()
@click.option("--project", metavar="NAME", help="Only this project's.")
@json_option
def list_agents(project: str | None, as_json: bool) -> None:
    """List agents."""
    listing(Client.find().items("agents", project=project), _COLUMNS, as_json, "No agents.")


agents = listing_group("agents", "List, show and run agents, and see what models have used.", list_agents)


@agents.command()
@click.argument("name")
@versions_option
@json_option
def show(name: str, versions: bool, as_json: bool) -> None:
    """Show an agent, and the automations that run it."""
    from firelane_contracts import sources

    if versions:
        return list_versions(Client.find(), "agents", name, as_json)
    one = Client.find().get("agents", name)
    facts = {key.capitalize(): one[key] for key in ("name", "project", "owner", "version")}
    lines = fields(facts | {"Automations": ", ".join(one["automations"]) or None})
    return report(one, as_json, *lines, "", *sources.write(one["definition"]).splitlines())


@agents.command()
@click.argument("name")
@click.argument("task", default="")
@click.option("--input", "inputs", metavar="KEY=VALUE", multiple=True, help="Data for the agent.")
@wait_option
@json_option
def run(name: str, task: str, inputs: tuple[str, ...], wait: bool, as_json: bool) -> None:
    """Give an agent a task."""
    api = Client.find()
    started = api.post("agents", name, "run", body={"task": task, "inputs": assignments(inputs)})
    if started["reason"] and not wait:
        raise Failure(f"Run {started['run_id']} was {started['status']}: {started['detail']}")
    run_reports.started(api, started, wait, as_json)


@agents.command()
@json_option
def usage(as_json: bool) -> None:
    """Show how much of the daily limit and the monthly budget is used."""
    used = Client.find().get("ai", "usage")
    facts = {
        "Conversations today": f"{used['conversations_today']:,} of {used['daily_limit']:,}",
        "Tokens this month": f"{used['tokens_this_month']:,} of {used['monthly_budget']:,}",
    }
    report(used, as_json, *fields(facts))
