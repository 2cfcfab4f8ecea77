"""A connection to a loopback stand-in for an app."""

import json
import uuid
from dataclasses import dataclass

from tests.harness.client import ok

KEY = "k3y-of-the-app"
ACCOUNT = "AC" + "0123456789abcdef" * 2


def fresh(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def encoded(answer):
    return json.dumps(answer).encode()


@dataclass
class Connected:
    firelane: object
    name: str
    target: object
    secret: str | None

    def step(self, action, arguments, **more):
        return {"connector": {"connection": self.name, "action": action, "with": arguments, **more}}

    def start(self, action, arguments, payload=None, **options):
        steps = [{**self.step(action, arguments), **options}, {"log": "{{connector.result}}"}]
        return self.firelane.fire(self.firelane.add(steps), payload)

    def run(self, *arguments, **options):
        return self.firelane.wait_run(self.start(*arguments, **options))

    @property
    def listed(self):
        page = ok(self.firelane.api.get("/connections", params={"limit": 1000}))
        return next(one for one in page["items"] if one["name"] == self.name)


def connect(firelane, sink, app, answer=None, **connection):
    target, name = sink.target(body=encoded(answer or {})), fresh("connection")
    if "oauth" not in connection:
        connection["secret"] = firelane.add_secret(KEY)
    firelane.apply({"connections": {name: {"app": app, "base_url": target.url, **connection}}})
    return Connected(firelane, name, target, connection.get("secret"))


def result(run):
    assert run["status"] == "succeeded", run["error"]
    return run["steps"][-1]["log"][0]
