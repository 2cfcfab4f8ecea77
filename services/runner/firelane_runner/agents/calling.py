"""The tools that reach other systems: with a secret at its one address, or through a connection."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlencode

from sqlalchemy import Connection

from firelane_contracts.definitions.agents import Agent, Service
from firelane_contracts.definitions.sending import Http, Method
from firelane_contracts.model import Model, Text
from firelane_contracts.tokens import Scope, dig
from firelane_runner.agents.abilities import Ability, Refused, must_be_approved, must_have
from firelane_runner.steps import connector, http
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import connections

_READS = ("GET", "HEAD")
_WRITE = re.compile(r"\b(POST|PUT|PATCH|MERGE|DELETE)\b", re.IGNORECASE)
_PLAIN_PATH = re.compile(r"[^?#\\%;\x00-\x1f]*")


class Request(Model):
    """Make an HTTP request to one of these services. Its credential is added for you."""

    service: str
    method: Method = "GET"
    path: str = ""
    """Added to the service's address, such as `customers/42`."""
    query: dict[str, Text] = {}
    body: dict[str, Any] | list[Any] | None = None
    """Sent as JSON."""


class Act(Model):
    """Run an action in another app. The connections, their actions and the arguments of each:"""

    connection: str
    action: str
    arguments: dict[str, Any] = {}


def abilities(connection: Connection, call: Call, agent: Agent) -> Iterator[Ability[Any]]:
    services = {
        name: {"url": one.url, "description": one.description, "only_reads": not agent.approves("http", name)}
        for name, one in agent.secrets.items()
    }
    yield Ability("http", Request, partial(_request, agent), services)
    usable = {name: _actions(connection, call, agent, name) for name in agent.connections}
    yield Ability("connector", Act, partial(_act, agent), {n: found for n, found in usable.items() if found})


def credential(call: Call, name: str, service: Service) -> dict[str, str]:
    """The header that carries the secret, which is masked from now on."""
    if (secret := call.tools.secret(name, call.run.plan.project)) is None:
        raise StepFailed(f"The secret {name} is not set")
    return service.credential(call.conceal(secret))


async def _request(agent: Agent, part: Call, wanted: Request) -> dict[str, Any]:
    must_have(agent.secrets, "secret", wanted.service)
    if _may_change(wanted):
        must_be_approved(agent, "http", wanted.service)
    service = agent.secrets[wanted.service]
    ((header, value),) = credential(part, wanted.service, service).items()
    step = Http.model_validate(
        {"url": "{{inputs.url}}", "method": wanted.method, "headers": {header: "{{secrets.value}}"}}
        | ({} if wanted.body is None else {"json": "{{inputs.body}}"})
    )
    values = {"inputs": {"url": _url(service, wanted), "body": wanted.body}, "secrets": {"value": value}}
    answer = await http.send(part, step, Scope(partial(dig, values)), service.url)
    return {"status": answer["status"], "body": answer["text"] if answer["json"] is None else answer["json"]}


def _may_change(wanted: Request) -> bool:
    """Many servers take a parameter for the method itself: `_method`, `method`, `$httpMethod`."""
    named = " ".join(value for name, value in wanted.query.items() if "method" in name.lower())
    return wanted.method not in _READS or wanted.body is not None or bool(_WRITE.search(named))


def _url(service: Service, wanted: Request) -> str:
    path = unquote(wanted.path).lstrip("/")
    if not _PLAIN_PATH.fullmatch(path) or "//" in path or ".." in map(str.strip, path.split("/")):
        raise Refused(f"The path must stay below {service.url}, and a query goes in `query`")
    url = f"{service.url.rstrip('/')}/{quote(path, safe='/:@,=+', errors='replace')}" if path else service.url
    return f"{url}?{urlencode(wanted.query, errors='replace')}" if wanted.query else url


def _actions(connection: Connection, call: Call, agent: Agent, name: str) -> dict[str, Any]:
    linked = connections.find(connection, name)
    if linked is None or not linked.resource.serves(call.run.plan.project):
        return {}
    return {
        key: {"description": action.description, "arguments": action.json_schema()}
        for key, action in linked.app.actions.items()
        if not action.takes_file and (not action.changes or agent.approves("connector", name, key))
    }


async def _act(agent: Agent, part: Call, wanted: Act) -> Any:
    must_have(agent.connections, "connection", wanted.connection)
    if wanted.action not in await part.tools.store.read(_actions, part, agent, wanted.connection):
        must_be_approved(agent, "connector", wanted.connection, wanted.action)
        raise Refused(f"The connection has no action {wanted.action[:100]!r} that an agent can use")
    return (await connector.run(part, wanted.connection, wanted.action, wanted.arguments))["result"]
