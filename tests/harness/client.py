"""What tests do to a deployment, through its API and its webhook URLs."""

import json
import uuid

import httpx

from tests.harness.senders import native_headers
from tests.harness.waiting import eventually

ENDED = ("succeeded", "failed", "partly_failed", "timed_out", "cancelled", "skipped", "missed", "refused")


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Client:
    def __init__(self, url, token):
        self.url = url
        self.token = token
        authorization = {"authorization": f"Bearer {token}"}
        self.api = httpx.Client(base_url=f"{url}/api/v1", headers=authorization, timeout=60, trust_env=False)
        self.http = httpx.Client(timeout=60, trust_env=False)
        self.webhook_urls = {}
        self.webhook_secrets = {}

    def apply(self, definitions, activate=True, **options):
        applied = ok(self.api.post("/apply", json=definitions, params={"activate": activate, **options}))
        for change in applied["changes"]:
            if change.get("webhook_url"):
                self.webhook_urls[change["name"]] = change["webhook_url"]
            if change.get("webhook_secret"):
                self.webhook_secrets[change["name"]] = change["webhook_secret"]
        return applied

    def add(self, steps=None, trigger=None, activate=True, **automation):
        """Apply one automation under a fresh name, which is returned. The trigger defaults to a webhook."""
        name = f"auto-{uuid.uuid4().hex[:10]}"
        automation = {
            "trigger": trigger or {"webhook": {}},
            **({"steps": steps} if steps else {}),
            **automation,
        }
        self.apply({"automations": {name: automation}}, activate)
        return name

    def add_secret(self, value):
        name = f"secret-{uuid.uuid4().hex[:10]}"
        ok(self.api.put(f"/secrets/{name}", json={"value": value}))
        return name

    def automation(self, name):
        return ok(self.api.get(f"/automations/{name}"))

    def act(self, name, action, **body):
        return ok(self.api.post(f"/automations/{name}/{action}", json=body or None))

    def post(self, name, payload=None, key=None, headers=None):
        """Send a webhook with the native signature. `payload` is bytes, or else is written as JSON."""
        body = (
            payload if isinstance(payload, bytes) else json.dumps({} if payload is None else payload).encode()
        )
        signed = native_headers(self.webhook_secrets[name], body) | ({"idempotency-key": key} if key else {})
        return self.http.post(self.webhook_urls[name], content=body, headers=signed | (headers or {}))

    def fire(self, name, payload=None, **options):
        """As `post`, and returns the run's id."""
        return ok(self.post(name, payload, **options))["executionId"]

    def wait_run(self, id, *statuses, timeout=20):
        """The run, once it has one of `statuses` or, without any, has ended."""

        def reached():
            run = ok(self.api.get(f"/runs/{id}"))
            return run if run["status"] in (*statuses, *ENDED) else None

        run = eventually(reached, timeout)
        assert run["status"] in (statuses or ENDED), run
        return run

    def runs(self, automation=None, **filters):
        """All of them, oldest first."""
        params = {"limit": 1000, **({"automation": automation} if automation else {}), **filters}
        found = []
        while True:
            page = ok(self.api.get("/runs", params=params))
            found += page["items"]
            if not page["next_cursor"]:
                return found[::-1]
            params["cursor"] = page["next_cursor"]

    def wait_runs(self, automation, count=1, timeout=20, **filters):
        """Its ended runs, oldest first, once there are `count` or more."""

        def ended():
            runs = [run for run in self.runs(automation, **filters) if run["status"] in ENDED]
            assert len(runs) >= count, f"{len(runs)} of {count} runs have ended"
            return runs

        return eventually(ended, timeout)
