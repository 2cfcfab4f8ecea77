"""The headers that each kind of sender puts on a delivery: from its own SDK, where that can sign."""

import base64
import hmac
import time
from datetime import UTC, datetime

from tests.harness import native_headers

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests").decode()


def _mac(message, secret):
    return hmac.digest(secret.encode(), message, "sha256")


def _now(age):
    return int(time.time() - age)


def native(body, secret=SECRET, age=0):
    return native_headers(secret, body, _now(age))


def standard(body, secret=SECRET, age=0, id="msg_1", brand="webhook"):
    from standardwebhooks import Webhook

    at = _now(age)
    signature = Webhook(secret).sign(id, datetime.fromtimestamp(at, UTC), body)
    return {f"{brand}-id": id, f"{brand}-timestamp": str(at), f"{brand}-signature": f"v1,b2xk {signature}"}


def stripe(body, secret=SECRET, age=0):
    from stripe import WebhookSignature

    at = _now(age)
    signature = WebhookSignature._compute_signature(f"{at}.{body.decode()}", secret)
    return {"Stripe-Signature": f"t={at},v1={'0' * 64},v1={signature},v0=00"}


def slack(body, secret=SECRET, age=0):
    from slack_sdk.signature import SignatureVerifier

    at = str(_now(age))
    signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
    return {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature}


def twilio(url, fields, secret=SECRET, algorithm=None):
    from twilio.request_validator import RequestValidator

    headers = {"X-Twilio-Signature": RequestValidator(secret).compute_signature(url, fields, algorithm)}
    return headers | (
        {"X-Twilio-Webhooks-Signature-Settings": f"key=k,algorithm={algorithm}"} if algorithm else {}
    )


def hub(body, secret=SECRET):
    return {"X-Hub-Signature-256": f"sha256={_mac(body, secret).hex()}"}


def shopify(body, secret=SECRET, brand="X-Shopify"):
    return {f"{brand}-Hmac-SHA256": base64.b64encode(_mac(body, secret)).decode()}


def gitlab(body, secret=SECRET):
    return {"X-Gitlab-Token": secret}


def linear(body, secret=SECRET):
    return {"Linear-Signature": _mac(body, secret).hex()}


def paddle(body, secret=SECRET, age=0):
    at = _now(age)
    return {"Paddle-Signature": f"ts={at};h1=00;h1={_mac(b'%d:%b' % (at, body), secret).hex()}"}


CUSTOM_HMAC = {
    "header": "X-Acme-Proof",
    "prefix": "sha512=",
    "algorithm": "sha512",
    "encoding": "base64",
    "signed": "{body}|{timestamp}",
    "timestamp_header": "X-Acme-Time",
    "id_header": "X-Acme-Id",
}


def custom(body, secret=SECRET, age=0):
    at = _now(age) * 1000
    signature = base64.b64encode(hmac.digest(secret.encode(), b"%b|%d" % (body, at), "sha512")).decode()
    return {"X-Acme-Proof": f"sha512={signature}", "X-Acme-Time": str(at)}
