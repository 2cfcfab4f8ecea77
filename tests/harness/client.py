"""What our tests add to the plugin's client: fresh names, since they share a deployment, and raw answers."""

import json
import uuid

from firelane_testing import client
from firelane_testing.client import ok
from tests.harness.senders import native_headers

__all__ = ["Client", "ok"]


class Client(client.Client):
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
