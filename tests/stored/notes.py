"""What a data folder was seen to hold, and holding a deployment to that.

The notes are JSON, so that one check serves the folders of every release:

token, made_at: the admin's API token, and when the folder was closed
answers: by API path, what it gave. A later answer may have more, and nothing less
files: by API path, the text to download
webhooks: by automation, its URL's path and its secret
delivered: a delivery that has run, which must stay a repeat
calls: method, path, body and part of the answer of each request that must work; some finish waiting work
ends: by run, the status that it must then reach
alerts: the runs whose failure the admin must then have been told of, once
"""

import json
import time

from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.senders import native_headers

SETTINGS = {
    # Names, and not ports, so that links and URLs stay the same. Nothing connects to them.
    "FIRELANE_PUBLIC_URL": "http://firelane.invalid",
    "FIRELANE_HOOKS_URL": "http://hooks.invalid",
    "FIRELANE_AI_BASE_URL": "http://model.invalid",
    "FIRELANE_AI_MODEL": "unused",
    "FIRELANE_SMTP_TRUSTED_RELAYS": "127.0.0.1",
}
SECRET = "a stored secret"
LARGE = {"n": 5, "filler": "x" * 270_000}


def deliver(firelane, notes, name, payload, key=None, now=time.time):
    path, secret = notes["webhooks"][name]
    body = json.dumps(payload).encode()
    headers = native_headers(secret, body, now()) | ({"idempotency-key": key} if key else {})
    url = firelane.member("ingest-webhook").url + path
    return ok(firelane.http.post(url, content=body, headers=headers))["executionId"]


def check(firelane, notes, sink, now=time.time):
    for path, answer in notes["answers"].items():
        assert not (lost := list(missing(answer, ok(firelane.api.get(path)), path))), lost
    for path, text in notes["files"].items():
        assert firelane.api.get(path).text == text

    name, payload, key, run = notes["delivered"]
    before = len(firelane.runs(name))
    assert deliver(firelane, notes, name, payload, key, now) == run
    firelane.wait_run(deliver(firelane, notes, name, payload, now=now), "succeeded")

    target = sink.target()
    ok(firelane.api.post("/events", json={"name": "go", "data": {"url": target.url}}))
    for method, path, body, answer in notes["calls"]:
        assert not list(missing(answer, ok(firelane.api.request(method, path, json=body)), path))
    for run, status in notes["ends"].items():
        eventually(lambda run=run: firelane.api.get(f"/runs/{run}").is_success)
        firelane.wait_run(run, status)
    (request,) = target.requests
    assert (request.json, request.headers["x-key"]) == ({"n": LARGE["n"]}, SECRET)

    def alerts():
        told = ok(firelane.api.get("/notifications"))["items"]
        return sorted(one["run_id"] for one in told if one["kind"] == "run_failed")

    eventually(lambda: alerts() == sorted(notes["alerts"]))
    assert len(firelane.runs(name)) == before + 1


def missing(was, now, where):
    """Each place at which `now` lacks or differs from what `was` has."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            yield from (
                missing(value, now[key], f"{where}.{key}") if key in now else [f"{where}.{key} is gone"]
            )
    elif isinstance(was, list) and isinstance(now, list):
        for item in was:
            differences = (list(missing(item, other, f"{where}[]")) for other in now)
            yield from min(differences, key=len, default=[f"{where} is empty"])
    elif was != now:
        yield f"{where} was {was!r:.200} and is {now!r:.200}"
