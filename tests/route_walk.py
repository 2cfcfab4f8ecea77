"""Every route of the API and the console, as the app has them, and a project to aim them at."""

import itertools
import re
import uuid
from dataclasses import dataclass
from typing import Literal, get_args, get_origin

from firelane_api.console.app import routers
from firelane_api.routes import ROUTERS
from tests.api_calls import LOG, get
from tests.harness import eventually
from tests.harness.client import ok

API = "/api/v1"

# What a path's parameter stands for, by the segment before it. Any other is filled with the automation.
_KINDS = {
    **{f"{kind}s": kind for kind in ("workflow", "agent", "table", "record", "secret", "connection", "tag")},
    **{f"{kind}s": kind for kind in ("project", "run", "failure", "notification")},
    "inbox": "notification",
    "people": "owner",
}
_FILTERS = {"search": "mark", "q": "mark", "name": "automation", "actor": "owner", "person": "owner"}


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    filters: tuple

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def in_api(self):
        return self.path.startswith(API)

    def urls(self, names):
        """Plain, and for reading also with each filter that can name something."""
        path = re.sub(
            r"([^/]*)/\{[^}]+\}", lambda at: f"{at[1]}/{names[_KINDS.get(at[1], 'automation')]}", self.path
        )
        filters = [(one, _FILTERS.get(one, one)) for one in self.filters if self.method == "GET"]
        return [path, *(f"{path}?{one}={names[kind]}" for one, kind in filters if kind in names)]


def every_route():
    for router in [*ROUTERS, *routers()]:
        for route in router.routes:
            filters = tuple(one.alias for one in route.dependant.query_params)
            for method, path in itertools.product(route.methods, _spelled_out(route)):
                yield Route(method, path, filters or (() if path.startswith(API) else ("project", "search")))


def _spelled_out(route):
    paths = [route.path]
    for one in route.dependant.path_params:
        if get_origin(kind := one.field_info.annotation) is Literal:
            paths = [path.replace(f"{{{one.name}}}", value) for path in paths for value in get_args(kind)]
    return paths


def made_up():
    mark = f"hush{uuid.uuid4().hex[:8]}"
    names = {kind: f"{mark}-{kind}" for kind in [*_KINDS.values(), "automation", "event"]}
    return names | {"mark": mark, "run": uuid.uuid4().hex, "failure": "1", "notification": "1"}


def furnished(owner, sink):
    """The names in a new project that has one of everything, all with its `mark`, and a failed run."""
    names = made_up() | {"owner": owner.name}
    project, automation, table, secret = (
        names[kind] for kind in ("project", "automation", "table", "secret")
    )
    content = f"{names['mark']}-content"
    ok(owner.api.put(f"/secrets/{secret}", json={"value": uuid.uuid4().hex, "project": project}))
    failing = [{"log": content}, {"http": {"url": sink.target(script=[400] * 20).url}}]
    hook = {"trigger": {"webhook": {}}, "workflow": names["workflow"], "tags": [names["tag"]]}
    owner.apply(
        {
            "project": project,
            "tables": {table: {"fields": {"name": "text"}}},
            "connections": {names["connection"]: {"app": "github", "secret": secret}},
            "agents": {names["agent"]: {"instructions": content, "model": "any"}},
            "workflows": {names["workflow"]: {"description": content, "steps": failing}},
            "automations": {
                automation: hook,
                f"{content}-hears": {"trigger": {"event": {"name": names["event"]}}, "steps": LOG},
                f"{content}-yearly": {"trigger": {"schedule": {"cron": "0 0 1 1 *"}}, "steps": LOG},
                f"{content}-trashed": {"trigger": {"manual": {}}, "steps": LOG},
            },
        }
    )
    ok(owner.api.delete(f"/automations/{content}-trashed"))
    names["record"] = ok(owner.api.post(f"/tables/{table}/records", json={"fields": {"name": content}}))["id"]
    names["run"] = owner.wait_run(owner.fire(automation, {"text": content}), "failed")["id"]
    for kind in ("failure", "notification"):
        (item,) = eventually(lambda kind=kind: get(owner, f"/{kind}s", automation=automation)["items"])
        names[kind] = str(item["id"])
    return names | {"hook": owner.webhook_urls[automation].rpartition("/")[2]}
