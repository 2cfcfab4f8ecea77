"""A delivery from the sender to the sink, with the native signature."""

import gzip
import json
import socket
import time
from urllib.parse import urlsplit

import pytest

from tests.harness import eventually, native_headers
from tests.harness.client import ok


def forwarding(firelane, sink, **webhook):
    """An automation that sends the raw body on, then the parsed payload."""
    raw, parsed = sink.target(), sink.target()
    steps = [
        {"http": {"url": raw.url, "body": "{{webhook.body}}"}},
        {"http": {"url": parsed.url, "json": "{{webhook}}"}},
    ]
    return firelane.add(steps, {"webhook": webhook}), raw, parsed


def logging(firelane, **webhook):
    return firelane.add([{"log": "seen"}], {"webhook": webhook})


def status_becomes(status, send):
    eventually(lambda: send().status_code == status, timeout=5)


def test_every_github_payload_reaches_the_sink_intact(firelane, sink, corpus):
    bodies = [path.read_bytes() for path in sorted((corpus / "github-webhooks").glob("*.json"))]
    assert bodies
    name, raw, parsed = forwarding(firelane, sink)
    for body in bodies:
        firelane.fire(name, body)
    assert sorted(request.body for request in raw.wait(len(bodies))) == sorted(bodies)
    received = [request.json for request in parsed.wait(len(bodies))]
    assert sorted(map(json.dumps, received)) == sorted(json.dumps(json.loads(body)) for body in bodies)


@pytest.mark.parametrize(
    "body",
    [rb'{"a":"x\u0000y"}', rb'{"a":"\ud800"}', b'{"a":12345678901234567890}', b'[0.10,{"body":1e400}]'],
    ids=["nul", "lone surrogate", "20 digits", "array of exact numbers"],
)
def test_awkward_json_is_carried_faithfully(firelane, sink, body):
    name, raw, parsed = forwarding(firelane, sink)
    firelane.wait_run(firelane.fire(name, body), "succeeded")
    assert (raw.requests[0].body, parsed.requests[0].body) == (body, body)


def test_a_large_gzipped_chunked_body_arrives_whole(firelane, sink):
    name, raw, _ = forwarding(firelane, sink, max_body="25MB")
    body = json.dumps({"blob": "0123456789" * 2_400_000}).encode()
    packed = gzip.compress(body, 1)
    headers = native_headers(firelane.webhook_secrets[name], body) | {"content-encoding": "gzip"}
    chunks = iter([packed[:100], packed[100:]])
    answer = ok(firelane.http.post(firelane.webhook_urls[name], content=chunks, headers=headers))
    firelane.wait_run(answer["executionId"], "succeeded", timeout=60)
    assert raw.requests[0].body == body


@pytest.mark.parametrize(
    ("body", "headers", "status", "reason", "cause"),
    [
        (b"{}", {"x-webhook-signature": "0" * 64}, 401, "bad_signature", "does not match"),
        (b"{}", {"x-webhook-signature": ""}, 401, "bad_signature", "x-webhook-signature header is missing"),
        (b"{}", {"x-webhook-timestamp": "1000000000"}, 401, "bad_signature", " old"),
        (b"{}", {"x-webhook-timestamp": "noon"}, 401, "bad_signature", "Unix seconds"),
        (b'{"a": ', {}, 400, "bad_payload", "not valid JSON"),
        (b"[" * 10_000 + b"]" * 10_000, {}, 400, "bad_payload", "nested"),
        (b" " * (2**20 + 1), {}, 413, "too_large", "max_body"),
    ],
    ids=["wrong", "missing", "stale", "no time", "broken", "deep", "oversized"],
)
def test_bad_input_is_refused_with_its_cause_and_harms_no_other_run(
    firelane, body, headers, status, reason, cause
):
    name = logging(firelane)
    answer = firelane.post(name, body, key="k", headers=headers)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)
    [refused] = firelane.wait_runs(name, status="refused")
    assert (refused["reason"], cause in refused["detail"]) == (reason, True)
    firelane.wait_run(firelane.fire(name, key="k"), "succeeded")


def test_an_endless_body_is_refused_and_its_connection_closed(firelane):
    url = urlsplit(firelane.webhook_urls[logging(firelane)])
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    with socket.create_connection((url.hostname, url.port), timeout=20) as connection:
        connection.sendall(
            f"POST {url.path} HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n".encode()
        )
        connection.sendall(chunk * 17)
        assert b" 413 " in connection.recv(100)
        with pytest.raises(ConnectionError):
            for _ in range(400):
                connection.sendall(chunk)
                time.sleep(0.05)


def test_a_repeat_gets_the_first_run_and_another_body_a_conflict(firelane, sink):
    name, raw, _ = forwarding(firelane, sink)
    first = ok(firelane.post(name, [1], key="order-1"))
    assert (first["success"], first["deduplicated"]) == (True, False)
    repeat = ok(firelane.post(name, [1], headers={"x-idempotency-key": "order-1"}))
    assert repeat == first | {"deduplicated": True}
    assert firelane.post(name, [2], key="order-1").status_code == 409
    outcomes = {(run["status"], run["reason"]) for run in firelane.wait_runs(name, 2)}
    assert outcomes == {("succeeded", None), ("refused", "key_reused")}
    assert [request.body for request in raw.requests] == [b"[1]"]


def test_deliveries_without_a_key_all_run(firelane):
    name = logging(firelane)
    assert {firelane.fire(name), firelane.fire(name)} == {run["id"] for run in firelane.wait_runs(name, 2)}


def test_a_cloud_event_is_known_by_its_source_and_id_in_either_form(firelane):
    name = logging(firelane)
    binary = firelane.fire(name, {"n": 1}, headers={"ce-source": "/shop", "ce-id": "1"})
    structured = {"content-type": "application/cloudevents+json"}
    assert firelane.fire(name, {"source": "/shop", "id": "1"}, headers=structured) == binary
    assert firelane.fire(name, {"source": "/bank", "id": "1"}, headers=structured) != binary


def test_only_new_signed_deliveries_use_quota_and_one_over_it_is_kept(firelane):
    name = logging(firelane, rate_limit={"limit": 2, "period": "1h"})
    assert firelane.post(name, headers={"x-webhook-signature": "00"}).status_code == 401
    answers = [firelane.post(name, [key], key=key) for key in "aabc"]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert [answer.headers["x-ratelimit-remaining"] for answer in answers] == ["1", "1", "0", "0"]
    assert 3500 < int(answers[-1].headers["retry-after"]) <= 3640
    assert 3500 < int(answers[-1].headers["x-ratelimit-reset"]) - time.time() <= 3641
    [refused] = [run for run in firelane.wait_runs(name, 4) if run["reason"] == "rate_limited"]
    assert ok(firelane.api.get(f"/runs/{refused['id']}/payload")) == ["c"]


def test_without_a_signature_the_url_is_the_credential(firelane):
    url = firelane.webhook_urls[logging(firelane, signature="none")]
    assert firelane.http.post(url, json={}).headers["x-ratelimit-limit"] == "1000"
    assert firelane.http.post(url[:-2], json={}).status_code == 404


def test_a_draft_is_unknown_and_a_paused_automation_answers(firelane):
    name = firelane.add([{"log": "seen"}], activate=False)
    assert firelane.post(name).status_code == 404
    firelane.act(name, "activate")
    assert firelane.post(name).status_code == 200
    firelane.act(name, "pause")
    eventually(lambda: firelane.wait_run(firelane.fire(name))["reason"] == "paused")


def test_a_new_secret_voids_the_old_one_at_once_or_after_its_grace(firelane):
    name = logging(firelane)
    firelane.act(name, "rotate-secret", grace="2s")
    assert firelane.post(name).status_code == 200
    status_becomes(401, lambda: firelane.post(name))
    firelane.webhook_secrets[name] = firelane.act(name, "rotate-secret")["webhook_secret"]
    assert firelane.post(name).status_code == 200
    firelane.act(name, "rotate-secret")
    status_becomes(401, lambda: firelane.post(name))


def test_a_stored_secret_can_be_replaced_with_a_grace(firelane):
    secret = firelane.add_secret("old")
    name = logging(firelane, secret=secret)
    ok(firelane.api.put(f"/secrets/{secret}", json={"value": "new", "grace": "1h"}))
    for value, status in [("new", 200), ("old", 200), ("other", 401)]:
        firelane.webhook_secrets[name] = value
        assert firelane.post(name).status_code == status


def test_a_rotated_url_works_at_once_and_voids_the_old(firelane):
    name = logging(firelane)
    old = firelane.webhook_urls[name]
    assert firelane.post(name).status_code == 200
    firelane.webhook_urls[name] = firelane.act(name, "rotate-address")["webhook_url"]
    assert firelane.post(name).status_code == 200
    assert firelane.http.post(old).status_code == 404


def test_switching_a_webhook_off_keeps_its_url_and_secret(firelane):
    name = logging(firelane)
    firelane.act(name, "webhook/off")
    status_becomes(404, lambda: firelane.post(name))
    firelane.act(name, "webhook/on")
    assert firelane.post(name).status_code == 200


def test_steps_run_for_each_item_that_the_mapping_previews(firelane, sink):
    target, items = sink.target(), {"path": "data.orders", "fields": {"who": "buyer.name"}}
    name = firelane.add([{"http": {"url": target.url, "json": "{{item}}"}}], {"webhook": {"items": items}})
    payload = {"data": {"orders": [{"buyer": {"name": "Ann"}}, {"buyer": {"name": "Bo"}}]}}
    expected = [{"who": "Ann"}, {"who": "Bo"}]
    assert firelane.act(name, "mapping", payload=payload) == {"count": 2, "items": expected}
    assert firelane.wait_run(firelane.fire(name, payload), "succeeded")["count"] == 2
    assert [request.json for request in target.requests] == expected
    assert "nothing at data.orders" in firelane.wait_run(firelane.fire(name, {}), "failed")["error"]


def test_steps_see_headers_and_query_but_no_credentials(firelane, sink):
    target = sink.target()
    name = firelane.add([{"http": {"url": target.url, "json": "{{request}}"}}])
    token = firelane.webhook_urls[name].rpartition("/")[2]
    firelane.webhook_urls[name] += "?shop=north&api_key=hunter2"
    firelane.fire(name, headers={"X-Topic": "orders", "Authorization": "Bearer hunter2"})
    [request] = target.wait()
    assert (request.json["headers"]["x-topic"], request.json["query"]) == ("orders", {"shop": "north"})
    assert b"hunter2" not in request.body
    assert token not in firelane.logs()
