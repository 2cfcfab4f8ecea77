"""What the tests of agents and AI steps share."""

import contextlib
import uuid

from tests.harness.client import ok


def fresh(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def add(firelane, section, definition):
    name = fresh(section[:5])
    firelane.apply({section: {name: definition}})
    return name


def add_agent(firelane, script, **agent):
    return add(firelane, "agents", {"instructions": script.tag, **agent})


def add_table(firelane, fields, *records):
    name = add(firelane, "tables", {"fields": fields})
    return name, [
        ok(firelane.api.post(f"/tables/{name}/records", json={"fields": one}))["id"] for one in records
    ]


def start(firelane, agent, task="Go"):
    return ok(firelane.api.post(f"/agents/{agent}/run", json={"task": task}))["run_id"]


def parts(run, kind):
    return [step for step in run["steps"] if step["kind"] == kind]


def answer(run):
    return run["steps"][0]["output"]["answer"]


@contextlib.contextmanager
def rules(firelane, **changed):
    before = ok(firelane.api.get("/settings"))
    ok(firelane.api.patch("/settings", json=changed))
    try:
        yield
    finally:
        ok(firelane.api.patch("/settings", json={key: before[key] for key in changed}))
