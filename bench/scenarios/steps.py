"""From a batch of webhooks, until a run with one kind of step has ended for each."""

import uuid

from bench import batches, checks
from bench.calls.props import rows
from firelane_testing.deployment import ADMIN
from tests.harness.client import ok
from tests.harness.model_server import use
from tests.mailbox_rig import mail
from tests.table_calls import Sheet

_SLOW = ("find_records", "approval", "email", "compose", "reply", "pdf", "ai", "agent")
_LETTER = {"to": "buyer@customers.example", "subject": "Order {{webhook.number}}", "text": "Thank you."}
_INVOICE = """<h1>Order {{webhook.number}}</h1>
<table><tr data-each="{{webhook.lines}}"><td>{{item.name}}</td><td>{{item.price}}</td></tr></table>"""


def steps(trial):
    """200 runs with each kind of step, or 20 where a step calls a slow server or reads a table."""
    system = trial.system
    system.equip()
    account = system.mailbox()
    for kind, steps in _kinds(system, account, records=trial.size(1000)).items():
        count = trial.size(20 if kind in _SLOW else 200)
        trigger = {"mailbox": {"name": account.name}} if kind == "reply" else None
        name = system.deployment.add(steps, trigger)
        # The first batch loads the step's libraries, and its figures are dropped.
        for measured, size in ((trial.unrecorded(), 5), *[(trial, count)] * trial.options.rounds):
            batches.measure(measured, "steps", kind, name, size, _starter(system, account, kind, name, size))


def _kinds(system, account, records):
    deployment, model = system.deployment, system.rig.model
    parts, counter, made = (Sheet(deployment, {"name": "text", "stock": "number"}) for _ in range(3))
    ok(parts.load(rows(records)))
    counter.add(name="Orders", stock=0)
    agent = model.script(use("find_records", table=counter.name), "Done.").tag
    action = {"http": {"url": "/ok/0/0", "json": {"order": "{{inputs.order}}"}}, "arguments": {"order": {}}}
    deployment.apply(
        {
            "templates": {"order": {"html": _INVOICE}},
            "agents": {"clerk": {"instructions": agent, "tables": [counter.name]}},
            "apps": {"shop": {"base_url": system.rig.sink.url, "actions": {"note": action}}},
            "connections": {"till": {"app": "shop", "secret": deployment.add_secret("made up")}},
        }
    )
    kinds = {
        "log": "Order {{webhook.number}}",
        "continue_if": {"field": "webhook.lines.0.price", "greater_than": 5},
        "wait": "10ms",
        "emit": {"event": "order.noted", "data": {"number": "{{webhook.number}}"}},
        "wait_for_event": {"event": "order.paid", "timeout": "1h"},
        "for_each": {"items": "{{webhook.lines}}", "steps": [system.step("ok", 0, "{{item}}")]},
        "python": {"function": "add", "with": {"a": "{{webhook.number}}", "b": 1}},
        "connector": {"connection": "till", "action": "note", "with": {"order": "{{webhook.customer}}"}},
        "create_record": {"table": made.name, "fields": {"name": "{{webhook.customer}}"}},
        "find_records": {"table": parts.name, "where": [{"field": "item.stock", "equals": 3}]},
        "approval": {"approvers": [ADMIN], "message": "Ship {{webhook.number}}?"},
        "email": _LETTER,
        "compose": {"mailbox": account.name, **_LETTER},
        "reply": {"text": "Thank you."},
        "pdf": {"template": "order", "email": _LETTER},
        "ai": {"prompt": model.script("Fine.").tag + " {{webhook.lines}}"},
        "agent": {"name": "clerk", "task": "Count order {{webhook.number}}"},
    }
    counting = [
        {"find_records": {"table": counter.name}},
        {"update_record": {"target": "found", "increase": {"stock": 1}}},
    ]
    alone = {kind: [{kind: options}] for kind, options in kinds.items()}
    return {"http": [system.step("ok", 0)], "update_record": counting, **alone}


def _starter(system, account, kind, name, count):
    if kind == "reply":
        mails = [mail("Order", f"{uuid.uuid4().hex}@customers.example") for _ in range(count)]
        return lambda: account.deliver(*mails)
    send = batches.webhooks(system, name, count)

    def parked(status):
        send()
        checks.reach("Parked runs", lambda: system.count(f"status = '{status}'"), count, interval=0.02)
        return system.ids(f"status = '{status}'")

    def approve():
        for run in parked("awaiting_approval"):
            ok(system.deployment.api.post(f"/runs/{run}/approval", json={"step": "0", "decision": "approve"}))

    def pay():
        parked("waiting")
        ok(system.deployment.api.post("/events", json={"name": "order.paid"}))

    return {"approval": approve, "wait_for_event": pay}.get(kind, send)
