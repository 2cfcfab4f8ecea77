"""A private project with one of everything, all named so that a leak is plain to see."""

import uuid

from tests.api_calls import LOG, MANUAL, get
from tests.harness import eventually
from tests.harness.client import ok
from tests.route_walk import KINDS

LISTED = ("project", "automation", "workflow", "agent", "table", "secret", "connection", "template", "tag")


def made_up():
    # Sorts before the names of other tests, and so is on the first page of every list.
    mark = f"0hush{uuid.uuid4().hex[:8]}"
    names = {kind: f"{mark}-{kind}" for kind in [*KINDS.values(), "automation", "event", "content"]}
    return names | {"mark": mark, "run": uuid.uuid4().hex, "failure": "9" * 15, "notification": "9" * 15}


def furnished(owner, sink, names):
    """Its `run` has failed and been alerted of, and its `waiting` run waits for the owner's approval."""
    names = names | {"owner": owner.name}
    automation, content, records = names["automation"], names["content"], f"/tables/{names['table']}/records"
    ok(owner.api.put(f"/secrets/{names['secret']}", json={"value": content, "project": names["project"]}))
    owner.apply(_definitions(names, sink.target(script=[400] * 20).url))
    ok(owner.api.delete(f"/automations/{content}-trashed"))
    names["record"] = ok(owner.api.post(records, json={"fields": {"name": content}}))["id"]
    upload = {"params": {"field": "file", "filename": f"{content}.txt"}, "content": content}
    record = ok(owner.api.post(f"{records}/{names['record']}/attachments", **upload))
    names["attachment"] = record["fields"]["file"][0]["id"]
    event = {"name": names["event"], "project": names["project"], "data": content}
    (waiting,) = ok(owner.api.post("/events", json=event))["run_ids"]
    names["run"] = owner.wait_run(owner.fire(automation, {"text": content}), "failed")["id"]
    names["waiting"] = owner.wait_run(waiting, "awaiting_approval")["id"]
    for kind in ("failure", "notification"):
        items = eventually(lambda kind=kind: get(owner, f"/{kind}s", automation=automation)["items"])
        names[kind] = str(items[0]["id"])
    return names | {"hook": owner.webhook_urls[automation].rpartition("/")[2]}


def state(admin, names):
    """All that a call which got through would have changed."""
    project, own = {"project": names["project"]}, {"automation": names["automation"]}
    paths = ["/export", "/automations", "/secrets", f"/projects/{names['project']}", "/settings"]
    paths += [f"/tables/{names['table']}/records", f"/runs/{names['run']}", f"/runs/{names['waiting']}"]
    return (
        [get(admin, path, **project) for path in paths],
        admin.runs(workflow=names["workflow"]),
        get(admin, "/failures", **own),
        get(admin, "/audit", name=names["automation"]),
        [one for one in get(admin, "/people", limit=1000)["items"] if one["name"] == names["owner"]],
    )


def _definitions(names, failing_url):
    content = names["content"]
    hook = {"trigger": {"webhook": {}}, "workflow": names["workflow"], "tags": [names["tag"]]}
    approval = {"approval": {"approvers": [names["owner"]], "message": content}}
    return {
        "project": names["project"],
        "tables": {names["table"]: {"fields": {"name": "text", "file": "attachment"}}},
        "connections": {names["connection"]: {"app": "github", "secret": names["secret"]}},
        "agents": {names["agent"]: {"instructions": content, "model": "any"}},
        "templates": {names["template"]: {"html": f"<p>{content}</p>", "description": content}},
        "workflows": {names["workflow"]: {"steps": [{"log": content}, {"http": {"url": failing_url}}]}},
        "automations": {
            names["automation"]: hook,
            f"{content}-asks": {"trigger": {"event": {"name": names["event"]}}, "steps": [approval]},
            f"{content}-yearly": {"trigger": {"schedule": {"cron": "0 0 1 1 *"}}, "steps": LOG},
            f"{content}-trashed": MANUAL,
        },
    }
