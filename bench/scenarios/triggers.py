"""From a batch of each trigger's causes, until a run with one `log` step has ended for each."""

import math
import time
import uuid
from datetime import UTC, datetime

from bench import batches, load, mailing
from bench.calls.props import rows
from tests.harness.client import ok
from tests.mailbox_rig import mail
from tests.own_topic import Topic
from tests.table_calls import Sheet

_PARTS = {"name": "text", "stock": "number"}
_STEPS = [{"log": "Hello"}]
_CALLERS = 8


def triggers(trial):
    """200 fires of each kind of trigger."""
    system, count = trial.system, trial.size(200)
    system.equip()
    kinds = [_webhook, _email, _mailbox, _event, _record, _table, _schedule, _manual]
    for kind in kinds if system.deployment.embedded else [*kinds, _kafka]:
        # The first batch warms up, and its figures are dropped.
        for measured, size in ((trial.unrecorded(), 5), *[(trial, count)] * trial.options.rounds):
            batches.measure(measured, "triggers", kind.__name__[1:], *kind(system, size))


def _add(system, trigger):
    return system.deployment.add(_STEPS, trigger)


def _calls(system, path, bodies):
    """As a team's services would make them: one for each, a few at a time."""

    def start():
        system.rig.run(load.calls(system.deployment, path, bodies, _CALLERS))

    return start


def _webhook(system, count):
    name = _add(system, {"webhook": {}})
    return name, count, batches.webhooks(system, name, count)


def _email(system, count):
    name = _add(system, {"email": {"allow": [mailing.SENDER]}})
    address = system.deployment.automation(name)["email_address"]
    mails = mailing.letters(address, count, 10_000)
    return name, count, lambda: system.rig.run(mailing.deliver(system.smtp_port, address, mails))


def _mailbox(system, count):
    account, mails = system.mailbox(), [mail(f"Order {number}") for number in range(count)]
    name = account.watch(_STEPS)
    return name, count, lambda: account.deliver(*mails)


def _event(system, count):
    event = {"name": f"order-{uuid.uuid4().hex[:8]}"}
    name = _add(system, {"event": event})
    return name, count, _calls(system, "/events", [event | {"data": number} for number in range(count)])


def _record(system, count):
    table = Sheet(system.deployment, _PARTS).name
    name = _add(system, {"record": {"table": table, "on": "created"}})
    records = [{"fields": {"name": f"Part {number}"}} for number in range(count)]
    return name, count, _calls(system, f"/tables/{table}/records", records)


def _table(system, count):
    table = Sheet(system.deployment, _PARTS).name
    name = _add(system, {"table": {"tables": [table], "overlap": "allow", "runs_per_day": count}})
    return name, count, _calls(system, f"/tables/{table}/rebuilds", [{}] * count)


def _schedule(system, count):
    """One slot over a table, which gives at most 1,000 runs. The scenario `schedules` has many slots."""
    table, count = Sheet(system.deployment, _PARTS), math.ceil(count / 2)
    ok(table.load(rows(count)))
    slot = math.ceil(time.time() + 1)
    at = datetime.fromtimestamp(slot, UTC).isoformat()
    return _add(system, {"schedule": {"at": at, "table": table.name, "limit": count}}), count, lambda: slot


def _manual(system, count):
    """Of a workflow, since Run now refuses an automation that has a run in flight."""
    system.deployment.apply({"workflows": {"greet": {"steps": _STEPS}}})
    return "greet", count, _calls(system, "/workflows/greet/run", [{}] * count)


def _kafka(system, count):
    topic = Topic(system.rig.kafka)
    name = _add(system, {"kafka": {"topic": topic.name}})
    # Its group takes seconds to form.
    topic.produce({"value": b"{}"})
    system.deployment.wait_runs(name, timeout=60)
    return name, count, lambda: topic.produce(*({"value": body} for body in load.bodies(count, 1024)))
