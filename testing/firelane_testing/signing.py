"""The sender's side of each signature scheme."""

import base64
import hashlib
import hmac
import uuid
from typing import Any, NamedTuple

from firelane_contracts import jsontext, payloads
from firelane_contracts.body_formats import FORM
from firelane_contracts.definitions.webhook import Webhook
from firelane_ingest_webhook import schemes
from firelane_ingest_webhook.schemes import Scheme
from firelane_ingest_webhook.signatures import decoded_key

_AROUND_SIGNATURE = {
    "standard": "v1,",
    "github": "sha256=",
    "meta": "sha256=",
    "stripe": "t={timestamp},v1=",
    "slack": "v0=",
    "paddle": "ts={timestamp};h1=",
}


class Delivery(NamedTuple):
    url: str
    body: bytes
    headers: dict[str, str]


def body_of(payload: Any) -> bytes:
    return payload if isinstance(payload, bytes) else jsontext.dumps({} if payload is None else payload)


def sign(
    webhook: Webhook, secret: str, now: float, url: str, payload: Any, headers: dict[str, str]
) -> Delivery:
    """`headers` are in lower case, and win over those that the scheme would write."""
    scheme, secret = schemes.of(webhook), secret.strip()
    if scheme.timestamp_field and isinstance(payload, dict):
        payload = {scheme.timestamp_field: int(now * 1000)} | payload
    body, usual = body_of(payload), {"content-type": "application/json"}
    if scheme.id_header:
        usual[scheme.id_header] = str(uuid.uuid4())
    if scheme.timestamp_header and scheme.timestamp_header != scheme.header:
        usual[scheme.timestamp_header] = str(int(now))
    headers = usual | headers
    if scheme.proof == "none":
        return Delivery(url, body, headers)
    if scheme.proof == "token":
        proof = secret
    elif scheme.proof == "twilio":
        url, proof = _twilio(secret, url, body, headers["content-type"])
    else:
        prefix = webhook.hmac.prefix if webhook.hmac else _AROUND_SIGNATURE.get(webhook.signature, "")
        timestamp = headers.get(scheme.timestamp_header or "", str(int(now)))
        signature = _hmac(scheme, secret, timestamp, headers.get(scheme.id_header or "", ""), body)
        proof = prefix.replace("{timestamp}", str(int(now))) + signature
    return Delivery(url, body, {scheme.header: proof} | headers)


def _hmac(scheme: Scheme, secret: str, timestamp: str, id: str, body: bytes) -> str:
    around = scheme.signed.replace("{timestamp}", timestamp).replace("{id}", id).encode()
    key = decoded_key(secret) if scheme.base64_key else secret.encode()
    digest = hmac.digest(key, around.replace(b"{body}", body), scheme.algorithm)
    return digest.hex() if scheme.encoding == "hex" else base64.b64encode(digest).decode()


def _twilio(secret: str, url: str, body: bytes, content_type: str) -> tuple[str, str]:
    if content_type.startswith(FORM):
        form = payloads.form_fields(body.decode())
        fields = "".join(name + value for name in sorted(form) for value in sorted(set(form[name])))
    else:
        url, fields = f"{url}?bodySHA256={hashlib.sha256(body).hexdigest()}", ""
    return url, base64.b64encode(hmac.digest(secret.encode(), (url + fields).encode(), "sha1")).decode()
