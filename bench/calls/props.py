"""One of everything under fresh names, for calls and commands to act on."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from firelane_testing.deployment import ADMIN
from tests.asking_rig import editing, says
from tests.harness import eventually
from tests.harness.client import Client, ok

MAPPING = {"path": "lines", "fields": {"sku": "sku"}}

_LOG = [{"log": "Hello"}]


class Props:
    """`name` is that of a webhook automation, a tag, a secret, a template and a connection."""

    def __init__(self, system):
        self.system, self.deployment = system, system.deployment
        self.name = name = f"prop-{uuid.uuid4().hex[:8]}"
        self.schedule, self.email, self.asking, self.failing = (f"{name}-{one}" for one in range(4))
        self.since = (datetime.now(UTC) - timedelta(days=1)).isoformat()
        model = system.rig.model
        draft = {"trigger": {"manual": {}}, "steps": _LOG}
        self.wish = f"Say hello {model.script(says(name=f'{name}-draft', definition=draft)).tag}"
        self._answering = model.script("Done.").tag
        self._repairing = model.script(editing("automation", "/flaky/", "/ok/")).tag

    def definitions(self):
        name, sink = self.name, self.system.rig.sink
        approval = {"approval": {"approvers": [ADMIN], "message": "Go on?"}}
        failing = {"http": {"url": f"{sink.url}/flaky/0/{self._repairing}"}}
        oauth = {"client_id": "1", "client_secret": name, "refresh_token": f"{name}-grant"}
        return {
            "workflows": {f"{name}-steps": {"steps": _LOG}},
            "tables": {
                f"{name}-table": {"fields": {"name": "text", "stock": "number", "file": "attachment"}}
            },
            "agents": {f"{name}-agent": {"instructions": self._answering}},
            "templates": {name: {"html": "<h1>{{webhook.id}}</h1>", "sample": {"webhook": {"id": 1}}}},
            "connections": {name: {"app": "google_drive", "oauth": oauth}},
            "automations": {
                name: {"trigger": {"webhook": {}}, "steps": _LOG, "tags": [name]},
                self.schedule: {"trigger": {"schedule": {"cron": "0 3 * * *"}}, "steps": _LOG},
                self.email: {
                    "trigger": {"email": {"allow": ["example.com"], "per_minute": 10, "per_day": 100}},
                    "steps": _LOG,
                },
                self.asking: {"trigger": {"webhook": {}}, "steps": [approval]},
                self.failing: {"trigger": {"webhook": {}}, "steps": [failing]},
            },
        }

    def awaiting_approval(self):
        return self._run(self.asking, "awaiting_approval")

    def failure(self):
        """A failed run, with its item in the failure queue and in the inbox."""
        self.system.rig.sink.broken = True
        run = self._run(self.failing, "failed")
        self.system.rig.sink.broken = False

        def first(path):
            return eventually(lambda: self._items(path, automation=self.failing))[0]["id"]

        return run, first("/failures"), first("/notifications")

    def dead_letter(self):
        return eventually(lambda: self._items("/dead-letters"))[0]["id"]

    def stranger(self):
        client = Client(self.deployment.url, None)
        del client.api.headers["authorization"]
        return client

    def file(self, name, content):
        path = self.deployment.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def _items(self, path, **query):
        return ok(self.deployment.api.get(path, params=query))["items"]

    def _run(self, automation, status):
        run = ok(self.deployment.api.post(f"/automations/{automation}/send", json={}))["run_id"]
        return self.deployment.wait_run(run, status)["id"]


def rows(count):
    return "name,stock\n" + "".join(f"Part {number},{number % 97}\n" for number in range(count))
