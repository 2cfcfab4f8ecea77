"""Every route of the API and the console and every MCP tool, as the app has them, and how to call each."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args, get_origin
from urllib.parse import urlencode

from firelane_api.assistants import PATH, tools
from firelane_api.console.app import routers
from firelane_api.console.tables.design import FieldRow
from firelane_api.routes import ROUTERS
from firelane_api.web.routing import query_names
from tests.api_calls import MANUAL
from tests.harness.people import PASSWORD

API = "/api/v1"

# What a path's parameter stands for, by the segment before it. Any other is filled with the automation.
KINDS = {
    **{f"{kind}s": kind for kind in ("workflow", "agent", "table", "record", "secret", "connection", "tag")},
    **{f"{kind}s": kind for kind in ("project", "run", "failure", "notification", "template", "attachment")},
    "inbox": "notification",
    "investigate": "run",
    "people": "owner",
}
_FILTERS = {"search": "mark", "name": "automation", "actor": "owner", "person": "owner"}
_REQUIRED = {"field": "file", "filename": "a.txt"}
_REQUIRED_QUERY = {"/attachments": f"?{urlencode(_REQUIRED)}"}
_REQUIRED_BY_PAGES = _REQUIRED_QUERY | {"/lock": "?to=locked"}
# Refusing a run takes a second, in case a runner has yet to record it, so those calls must overlap.
_AT_ONCE = 24


class Answer(NamedTuple):
    route: "Route"
    asked: str
    status: int
    text: str
    """With where it redirects to, and the message that it leaves for the next page."""

    def __repr__(self):
        return f"{self.route.method} {self.asked[:150]}: {self.status} {self.text[:150]!r}"


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    filters: tuple = ()

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def in_api(self):
        return self.path.startswith(API)

    def filled(self, names):
        """The value of each parameter of its path."""
        found = re.findall(r"([^/]*)/\{([^}]+)\}", self.path)
        return {parameter: names[KINDS.get(before, "automation")] for before, parameter in found}

    def urls(self, names):
        """Plain, and for reading also with each filter that can name something."""
        path = self.path.format(**self.filled(names))
        if self.method != "GET":
            return [path + _by_ending(_REQUIRED_QUERY if self.in_api else _REQUIRED_BY_PAGES, self.path, "")]
        filters = [(one, _FILTERS.get(one, one)) for one in self.filters]
        shelved = [f"{path}?status=trashed"] if self.path.endswith("/automations") else []
        return [path, *shelved, *(f"{path}?{one}={names[kind]}" for one, kind in filters if kind in names)]

    def call(self, client, url, names):
        sent = {"json": _body(self.path, names)} if self.in_api else {"data": _form(self.path, names)}
        if url.partition("?")[0].endswith(("/attachments", "/import")) and not self.in_api:
            sent["files"] = {"file": ("a.csv", b"name\nnew")}
        response = client.request(self.method, url, **({} if self.method == "GET" else sent))
        left = [response.headers.get(name, "") for name in ("location", "set-cookie")]
        asked = url + response.request.read().decode()
        return Answer(self, asked, response.status_code, " ".join([*left, response.text]).strip())


@dataclass(frozen=True)
class Tool(Route):
    name: str = ""
    takes_body: bool = False
    fixed: tuple = ()
    """Its required arguments that name nothing."""

    def urls(self, names):
        return [PATH]

    def call(self, client, url, names):
        body = {"body": _body(self.path, names)} if self.takes_body else {}
        params = {"name": self.name, "arguments": self.filled(names) | dict(self.fixed) | body}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        response = client.post(url, json=message, headers={"accept": "application/json, text/event-stream"})
        if not response.is_success:
            return Answer(self, json.dumps(params), response.status_code, response.text)
        result = response.json()["result"]
        text = result["content"][0]["text"]
        status = json.loads(text)["status"] if result.get("isError") else 200
        return Answer(self, json.dumps(params), status, text)


def every_route():
    for router in [*ROUTERS, *routers()]:
        for route in router.routes:
            filters = tuple(query_names(route.dependant))
            for method, path in itertools.product(route.methods, _spelled_out(route)):
                yield Route(method, path, filters)


def every_tool():
    for one in tools.operations():
        asked = one.schema["properties"]
        fixed = {
            name: asked[name].get("enum", [None])[0] or _REQUIRED.get(name) for name in one.schema["required"]
        }
        fixed = tuple((name, value) for name, value in fixed.items() if value)
        yield Tool(one.method, one.path, name=one.name, takes_body="body" in asked, fixed=fixed)


def walk(client, routes, names, *, filtered=False):
    """The answers, in the order of `routes`. The calls are made in no order."""
    calls = [(route, url) for route in routes for url in route.urls(names)[: None if filtered else 1]]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        slow_first = sorted(calls, key=lambda call: "/runs/" not in call[0].path)
        pending = {call: pool.submit(call[0].call, client, call[1], names) for call in slow_first}
        return [pending[call].result() for call in calls]


def _spelled_out(route):
    paths = [route.path]
    for one in route.dependant.path_params:
        if get_origin(kind := one.field_info.annotation) is Literal:
            paths = [path.replace(f"{{{one.name}}}", value) for path in paths for value in get_args(kind)]
    return paths


def _by_ending(choices, path, otherwise):
    return next((choice for end, choice in choices.items() if path.endswith(end)), otherwise)


def _body(path, names):
    """What gets a call past validation, and so as far as its guard."""
    project = {"project": names["project"]}
    bodies = {
        "/apply": {"automations": {names["automation"]: MANUAL}, **project},
        "/secrets/{name}": {"value": "taken over", **project},
        "/events": {"name": names["event"], **project},
        "/mapping": {"payload": {}},
        "/drafts": {"request": "Say hello", **project},
        "/drafts/save": {"name": "gatecrasher", "definition": MANUAL, **project},
        "/repair": {"proposal": "made up"},
        "/backfill": {"since": "2020-01-01T00:00:00Z"},
        "/replays": {"mode": "rerun", "automation": names["automation"]},
        "/approval": {"step": "0", "decision": "approve"},
        "/records": {"fields": {"name": "new"}},
        "/records/{id}": {"fields": {"name": "changed"}},
        "/callback": {"state": "made up", "code": "made up"},
        "/people": {"email": "gatecrasher@example.com"},
        "/password": {"current": "wrong", "password": PASSWORD},
    }
    return _by_ending(bodies, path, {})


def _form(path, names):
    """The same for the console. A page ignores the fields that it does not have."""
    field = {f"field-{key}": value for key, value in FieldRow(name="changed")._asdict().items()}
    forms = {
        "/tables/_new": field,
        "/fields": field,
        "/records/{id}": {"shown.name": "", "fields.name": "changed"},
        "/attachments": {"field": "file"},
        "/decide": _body("/approval", names),
        "/replays": _body("/replays", names),
        "/backfill": _body("/backfill", names),
        "/share": {"shared": "on"},
    }
    texts = {"value": "taken over", "request": "Say hello", "proposal": "made up"}
    person = {"email": "gatecrasher@example.com", "role": "admin"}
    new = {"name": "gatecrasher", "project": names["project"], "definition": json.dumps(MANUAL)}
    return texts | person | new | _by_ending(forms, path, {})
