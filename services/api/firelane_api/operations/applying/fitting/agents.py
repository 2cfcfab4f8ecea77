"""What can be wrong with agents and AI steps."""

from collections.abc import Iterator

from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts import references
from firelane_contracts.apps import app_of
from firelane_contracts.definitions.agents import Agent, McpServer
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.connections import Connection
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Kind, Model, Place
from firelane_contracts.problems import Problem
from firelane_platform import models

Key = tuple[Kind, str]

_NO_SECRETS = "a model is never shown a secret; give an agent `secrets`, each with the address that it is for"


def problems(site: Site) -> Iterator[Problem]:
    definition = site.definition
    for place, step in site.steps():
        if step.ai or step.agent:
            yield from _step_problems(site, place, step)
    if isinstance(definition, Automation):
        yield from _shown_secrets(references.tokens_in(definition.task, ("task",)))
    if isinstance(definition, Agent):
        yield from _lacking(site, (), definition.model)
        yield from _unknown_actions(site, definition)
    if isinstance(definition, Agent | McpServer):
        yield from _foreign_secrets(site)
    if isinstance(definition, Agent | Workflow):
        yield from _circle(site, ("agent" if isinstance(definition, Agent) else "workflow", site.name))


def _step_problems(site: Site, place: Place, step: Step) -> Iterator[Problem]:
    yield from _shown_secrets(references.step_tokens(step, place))
    if step.ai:
        yield from _lacking(site, (*place, "ai"), step.ai.model)
    elif idle := sorted(step.model_fields_set & {"retry", "at_most_once"}):
        yield Problem((*place, idle[0]), "the work is handed over once, and the agent retries its own calls")


def _lacking(site: Site, place: Place, model: str | None) -> Iterator[Problem]:
    if missing := models.lacking(site.settings, model):
        yield Problem(place, f"this needs a model; {missing}")


def _shown_secrets(tokens: Iterator[references.Token]) -> Iterator[Problem]:
    return (Problem(token.place, _NO_SECRETS) for token in tokens if token.path[:1] == ("secrets",))


def _foreign_secrets(site: Site) -> Iterator[Problem]:
    for place, kind, name in site.definition.uses():
        home = site.snapshot.secrets.get(name) if kind == "secret" else None
        if home and not site.snapshot.reaches(site.project, home):
            yield Problem(place, f"the secret {name!r} belongs to a project that this one cannot reach")


def _unknown_actions(site: Site, agent: Agent) -> Iterator[Problem]:
    for number, (kind, *named) in enumerate(one.split("/", 2) for one in agent.approved_actions):
        connection = site.find("connection", named[0]) if kind == "connector" and named[1:] else None
        app = app_of(connection.app, site.find) if isinstance(connection, Connection) else None
        if app and named[1] not in app.actions:
            message = f"there is no such action; the connection has {', '.join(app.actions)}"
            yield Problem(("approved_actions", number), message)


def _circle(site: Site, start: Key) -> Iterator[Problem]:
    """Runs that wait for each other in a circle could hold each other's slots for ever."""
    trails, seen = [[start]], {start}
    while trails:
        trail = trails.pop()
        for key in _handed_to(site.find(*trail[-1])):
            if key == start:
                circle = " → ".join(name for _, name in (*trail, key))
                yield Problem((), f"work cannot be handed round in a circle: {circle}")
                return
            if key not in seen:
                seen.add(key)
                trails.append([*trail, key])


def _handed_to(definition: Model | None) -> list[Key]:
    if isinstance(definition, Workflow):
        return [("agent", step.agent.name) for _, step in walk(definition.steps) if step.agent]
    uses = definition.uses() if definition else ()
    return [(kind, name) for _, kind, name in uses if kind == "agent" or kind == "workflow"]
