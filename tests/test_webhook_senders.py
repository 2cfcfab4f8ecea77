"""Each kind of sender works unchanged: its signature, its delivery id, its handshake."""

import hashlib
import json
import time
from functools import partial
from urllib.parse import urlencode, urlsplit

import pytest

from tests import webhook_senders as senders
from tests.harness.client import ok
from tests.webhook_senders import SECRET

OTHER_SECRET = "whsec_b3RoZXI="
JSON = {"content-type": "application/json"}
FORM = {"content-type": "application/x-www-form-urlencoded"}
OPTIONS = {"hmac": {"hmac": senders.CUSTOM_HMAC}}


class Hook:
    def __init__(self, firelane, sink, signature, secret=SECRET, **options):
        self.firelane, self.target = firelane, sink.target()
        webhook = {"signature": signature, "secret": firelane.add_secret(secret)}
        steps = [{"http": {"url": self.target.url, "json": "{{webhook}}"}}]
        self.name = firelane.add(steps, {"webhook": webhook | OPTIONS.get(signature, {}) | options})
        self.url = firelane.webhook_urls[self.name]

    def post(self, body, headers, query=""):
        return self.firelane.http.post(self.url + query, content=body, headers=JSON | headers)


@pytest.fixture
def hook_for(firelane, sink):
    return partial(Hook, firelane, sink)


def event(age=0, **fields):
    return json.dumps({"webhookTimestamp": int((time.time() - age) * 1000), **fields}).encode()


@pytest.mark.parametrize(
    ("signature", "sign", "id_header", "id_field"),
    [
        ("standard", senders.standard, None, None),
        ("standard", partial(senders.standard, brand="svix"), None, None),
        ("github", senders.hub, "X-GitHub-Delivery", None),
        ("stripe", senders.stripe, None, "id"),
        ("slack", senders.slack, None, "event_id"),
        ("shopify", senders.shopify, "X-Shopify-Webhook-Id", None),
        ("shopify", partial(senders.shopify, brand="Shopify"), "Shopify-Webhook-Id", None),
        ("gitlab", senders.gitlab, "Idempotency-Key", None),
        ("gitlab", senders.standard, None, None),
        ("linear", senders.linear, "Linear-Delivery", None),
        ("paddle", senders.paddle, None, "event_id"),
        ("hmac", senders.custom, "X-Acme-Id", None),
    ],
)
def test_a_providers_retry_is_a_repeat_even_if_its_body_differs(
    hook_for, signature, sign, id_header, id_field
):
    hook = hook_for(signature)
    fields, named = {id_field: "d-1"} if id_field else {}, {id_header: "d-1"} if id_header else {}
    body, retry = event(name="Åsa", pending=2, **fields), event(name="Åsa", pending=1, **fields)
    assert hook.post(body, named).status_code == 401
    assert hook.post(body, sign(body, OTHER_SECRET) | named).status_code == 401
    if sign is not senders.gitlab:
        assert hook.post(retry, sign(body) | named).status_code == 401
    first = ok(hook.post(body, sign(body) | named))
    assert ok(hook.post(retry, sign(retry) | named)) == first | {"deduplicated": True}
    assert [request.json for request in hook.target.wait()] == [json.loads(body)]


@pytest.mark.parametrize(
    ("signature", "sign"),
    [(name, getattr(senders, name)) for name in ("native", "standard", "stripe", "slack", "paddle")]
    + [("hmac", senders.custom), ("linear", lambda body, age: senders.linear(body))],
)
def test_a_signature_is_good_for_five_minutes_either_way(hook_for, signature, sign):
    hook = hook_for(signature)
    for age, status, cause in [(280, 200, ""), (-280, 200, ""), (330, 401, "old"), (-330, 401, "future")]:
        body = event(age)
        answer = hook.post(body, sign(body, age=age))
        assert (answer.status_code, cause in answer.text) == (status, True)


def test_githubs_published_example_verifies(hook_for):
    hook = hook_for("github", "It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    ok(hook.post(b"Hello, World!", {"X-Hub-Signature-256": signature, "content-type": "text/plain"}))


def test_githubs_ping_leaves_the_webhooks_url_out_of_the_history(firelane, hook_for):
    hook = hook_for("github")
    ping = event(hook={"config": {"url": hook.url}})
    run = ok(hook.post(ping, senders.hub(ping) | {"X-GitHub-Event": "ping"}))["executionId"]
    base, _, token = hook.url.rpartition("/")
    assert hook.target.wait()[0].json["hook"]["config"]["url"] == f"{base}/[hidden]"
    stored = firelane.api.get(f"/runs/{run}/payload").text
    assert "[hidden]" in stored and token not in stored


def test_a_replay_cannot_rename_a_signed_delivery(hook_for):
    hook, headers = hook_for("standard"), senders.standard(b"{}", brand="svix")
    first = ok(hook.post(b"{}", headers))
    renamed = headers | {"webhook-id": "new", "webhook-signature": "v1,eA==", "idempotency-key": "new"}
    assert ok(hook.post(b"{}", renamed))["executionId"] == first["executionId"]


@pytest.mark.parametrize(
    ("options", "headers"),
    [({}, {"Authorization": f"Bearer {SECRET}"}), ({"token": {"header": "X-Door"}}, {"X-Door": SECRET})],
)
def test_a_static_token_is_checked(hook_for, options, headers):
    hook = hook_for("token", **options)
    assert hook.post(b"{}", {name: value + "x" for name, value in headers.items()}).status_code == 401
    ok(hook.post(b"{}", headers))


@pytest.mark.parametrize(("signature", "sign"), [("github", senders.hub), ("slack", senders.slack)])
def test_json_inside_a_form_is_the_payload(hook_for, signature, sign):
    hook, payload = hook_for(signature), {"text": "a+b & å"}
    body = urlencode({"payload": json.dumps(payload)}).encode()
    ok(hook.post(body, sign(body) | FORM))
    assert hook.target.wait()[0].json == payload


def test_slack_gets_its_challenge_back_and_an_empty_answer_to_a_command(hook_for):
    hook, challenge = hook_for("slack"), b'{"type": "url_verification", "challenge": "abc"}'
    assert hook.post(challenge, {}).status_code == 401
    assert ok(hook.post(challenge, senders.slack(challenge))) == {"challenge": "abc"}
    command = b"command=%2Fdeploy&text=now"
    answer = hook.post(command, senders.slack(command) | FORM | {"user-agent": "Slackbot 1.0"})
    assert (answer.status_code, answer.content) == (200, b"")
    assert [request.json for request in hook.target.wait()] == [{"command": "/deploy", "text": "now"}]


def test_a_standard_webhooks_challenge_is_answered(hook_for):
    from standardwebhooks import Webhook

    answer = hook_for("standard").post(b"", {"webhook-challenge": "YWJj"})
    assert answer.headers["webhook-challenge-response"] == Webhook(SECRET).endpoint_verification_response(
        "YWJj"
    )


def test_meta_subscribes_with_its_verify_token_then_delivers(firelane, hook_for):
    hook = hook_for("meta", verify_token=firelane.add_secret("ham"))
    query = {"hub.mode": "subscribe", "hub.challenge": "1158", "hub.verify_token": "ham"}
    assert firelane.http.get(hook.url, params=query).text == "1158"
    assert firelane.http.get(hook.url, params=query | {"hub.verify_token": "egg"}).status_code == 403
    assert hook.post(b"[1]", senders.hub(b"[2]")).status_code == 401
    first, retry, other = (ok(hook.post(body, senders.hub(body))) for body in (b"[1]", b"[1]", b"[2]"))
    assert (retry, other["deduplicated"]) == (first | {"deduplicated": True}, False)
    assert sorted(request.json for request in hook.target.wait(2)) == [[1], [2]]


@pytest.mark.parametrize("algorithm", [None, "HMAC_SHA256"])
def test_twilio_signs_the_url_and_the_form_and_gets_twiml_back(hook_for, algorithm):
    hook, fields = hook_for("twilio"), {"To": "+15005550006", "Body": "hej på dig", "City": ""}
    body, named = urlencode(fields).encode(), FORM | {"I-Twilio-Idempotency-Token": "t-1"}
    headers = senders.twilio(f"{hook.url}?line=1", fields, algorithm=algorithm) | named
    assert hook.post(body, headers, "?line=2").status_code == 401
    assert hook.post(body + b"&More=1", headers, "?line=1").status_code == 401
    answer = hook.post(body, headers | {"user-agent": "TwilioProxy/1.1"}, "?line=1")
    assert (answer.headers["content-type"], answer.text) == ("text/xml", "<Response/>")
    portless = hook.url.replace(f":{urlsplit(hook.url).port}", "")
    assert ok(hook.post(body, senders.twilio(portless, fields) | named))["deduplicated"] is True
    assert hook.target.wait()[0].json == fields


def test_twilio_binds_json_by_its_hash_in_the_url(hook_for):
    hook, query = hook_for("twilio"), f"?bodySHA256={hashlib.sha256(b'[1]').hexdigest()}"
    headers = senders.twilio(hook.url + query, {})
    assert hook.post(b"[2]", headers, query).status_code == 401
    assert hook.post(b"[2]", senders.twilio(hook.url, {})).status_code == 401
    ok(hook.post(b"[1]", headers, query))
