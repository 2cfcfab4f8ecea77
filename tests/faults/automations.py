"""The kinds of traffic. Each has one automation, of the same name."""

from typing import NamedTuple

from tests.harness.model_server import use

FAILS = "-fails"
"""The sink answers 500 to a token that ends so."""
APPROVER = "admin@example.com"
WRITERS = ("records", "agent")
"""Each of their runs adds its token to the table `ledger`, where `tally` then counts it."""

_ENTER = {"create_record": {"table": "ledger", "fields": {"name": "{{webhook.token}}"}}}


class Kind(NamedTuple):
    steps: tuple
    """A number is a call that the sink answers after so many seconds."""
    share: float = 0
    """Of all fires."""
    limit: int = 0
    keys: int = 1
    every: int = 0
    """Seconds between slots, for a schedule."""

    @property
    def calls(self):
        return [number for number, step in enumerate(self.steps) if not isinstance(step, dict)]


KINDS = {
    "plain": Kind((0,), 0.54),
    "keyless": Kind((0,), 0.15),
    "steps": Kind((0, 0.3, 0), 0.1),
    "waits": Kind((0, {"wait": "1s"}, 0), 0.04),
    "once": Kind((0.3,), 0.04),
    "mail": Kind((0,), 0.03),
    "records": Kind((_ENTER, 0), 0.02),
    "approval": Kind((0, {"approval": {"approvers": APPROVER}}, 0), 0.01),
    "agent": Kind(({"agent": "clerk"},), 0.01),
    "queue-1": Kind((0.03, 0), 0.03, limit=1, keys=16),
    "queue-2": Kind((0.1,), 0.03, limit=2, keys=12),
    # One at a time, so that the order of its failures, and with it each alert, is known.
    "flaky": Kind((0,), 0.001, limit=1),
    "schedule": Kind((0,), every=1),
    # Slots that are caught up run one after another, so a slow step would time that queue and not the fault.
    "schedule-skip": Kind((0.02,), limit=1, every=1),
    "crash": Kind(({"python": {"function": "crash"}},)),
}


def conversation(model_server):
    """The clerk's: it enters the token that is its task, and then says so."""
    return model_server.script(
        lambda asked: use("create_record", table="ledger", fields={"name": asked.prompt}), "Entered."
    )


def definitions(sink_url, script):
    tally = {
        "trigger": {"record": {"table": "ledger", "on": "created"}},
        "steps": [{"update_record": {"increase": {"counted": 1}}}],
    }
    clerk = {"instructions": script.tag, "tables": ["ledger"], "approved_actions": ["create_record"]}
    automations = {name: _automation(name, kind, sink_url) for name, kind in KINDS.items()}
    return {
        "tables": {"ledger": {"fields": {"name": "text", "counted": "number"}}},
        "agents": {"clerk": clerk},
        "automations": {**automations, "tally": tally},
    }


def _automation(name, kind, sink_url):
    trigger, token = {"webhook": {}}, "{{webhook.token}}"
    if kind.every:
        overlap = "skip" if kind.limit else "allow"
        trigger, token = {"schedule": {"every": f"{kind.every}s", "overlap": overlap}}, "{{schedule.at}}"
    elif name == "mail":
        trigger, token = {"email": {"allow": ["acme.example"]}}, "{{email.subject}}"
    elif name == "agent":
        return {"trigger": trigger, "task": token, **kind.steps[0]}
    steps = list(kind.steps)
    for number in kind.calls:
        steps[number] = {"http": {"url": f"{sink_url}/{name}/{number}/{{{{run.id}}}}/{token}"}}
    if name == "once":
        steps[0]["at_most_once"] = True
    automation = {"trigger": trigger, "steps": steps}
    if kind.limit and not kind.every:
        automation["concurrency"] = {"overlap": "queue", "key": "{{webhook.key}}", "limit": kind.limit}
    return automation
