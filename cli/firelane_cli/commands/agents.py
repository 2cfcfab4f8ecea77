"""Saved agents, and what models have been asked."""

import click

from firelane_cli import run_reports
from firelane_cli.client import Client
from firelane_cli.options import assignments, json_option, listing_group
from firelane_cli.output import Failure, fields, report, when
from firelane_cli.tables import Columns, listing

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
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an agent, and the automations that run it."""
    from firelane_contracts import sources

    one = Client.find().get("agents", name)
    facts = {key.capitalize(): one[key] for key in ("name", "project", "owner", "version")}
    lines = fields(facts | {"Automations": ", ".join(one["automations"]) or None})
    report(one, as_json, *lines, "", *sources.write(one["definition"]).splitlines())


@agents.command()
@click.argument("name")
@click.argument("task", default="")
@click.option("--input", "inputs", metavar="KEY=VALUE", multiple=True, help="Data for the agent.")
@click.option("--wait", is_flag=True, help="Show the run once it ends, and fail unless it succeeded.")
@json_option
def run(name: str, task: str, inputs: tuple[str, ...], wait: bool, as_json: bool) -> None:
    """Give an agent a task."""
    api = Client.find()
    started = api.post("agents", name, "run", body={"task": task, "inputs": assignments(inputs)})
    id = started["run_id"]
    if wait:
        run_reports.watch(api, id, as_json)
    elif started["reason"]:
        raise Failure(f"Run {id} was {started['status']}: {started['detail']}")
    else:
        report(started, as_json, f"Accepted. See it with: firelane runs {id}")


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
