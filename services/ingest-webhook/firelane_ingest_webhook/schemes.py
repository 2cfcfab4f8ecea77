"""How each kind of sender signs a delivery and names it."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from firelane_contracts.definitions.webhook import Hmac, Signature, Token, Webhook


@dataclass(frozen=True, slots=True)
class Scheme:
    header: str
    proof: Literal["hmac", "twilio", "token", "none"] = "hmac"
    signatures: re.Pattern[str] = re.compile(r"\S+")
    """Finds each signature in the header."""
    signed: str = "{body}"
    algorithm: str = "sha256"
    encoding: Literal["hex", "base64"] = "hex"
    base64_key: bool = False
    timestamp_header: str | None = None
    timestamp: re.Pattern[str] | None = None
    """Finds the time in its header, when that holds more."""
    timestamp_field: str | None = None
    tolerance: float = 300
    id_header: str | None = None
    id_field: str | None = None
    named_by_body: bool = False
    """The sender gives no id, but its bodies hold their own times and a retry repeats one exactly."""
    alias: "Scheme | None" = None
    """Another way in which the same sender signs."""


def _after(label: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\s,;]){re.escape(label)}([^\s,;]+)")


def _standard(brand: str) -> Scheme:
    return Scheme(
        f"{brand}-signature",
        signatures=_after("v1,"),
        signed="{id}.{timestamp}.{body}",
        encoding="base64",
        base64_key=True,
        timestamp_header=f"{brand}-timestamp",
        id_header=f"{brand}-id",
    )


def _shopify(brand: str) -> Scheme:
    return Scheme(f"{brand}-hmac-sha256", encoding="base64", id_header=f"{brand}-webhook-id")


_HUB = Scheme("x-hub-signature-256", signatures=_after("sha256="))

_NAMED: dict[Signature, Scheme] = {
    "native": Scheme(
        "x-webhook-signature", signed="{timestamp}.{body}", timestamp_header="x-webhook-timestamp"
    ),
    "standard": replace(_standard("webhook"), alias=_standard("svix")),
    "github": replace(_HUB, id_header="x-github-delivery"),
    "meta": replace(_HUB, named_by_body=True),
    "stripe": Scheme(
        "stripe-signature",
        signatures=_after("v1="),
        signed="{timestamp}.{body}",
        timestamp_header="stripe-signature",
        timestamp=_after("t="),
        id_field="id",
    ),
    "slack": Scheme(
        "x-slack-signature",
        signatures=_after("v0="),
        signed="v0:{timestamp}:{body}",
        timestamp_header="x-slack-request-timestamp",
        id_field="event_id",
    ),
    "shopify": replace(_shopify("x-shopify"), alias=_shopify("shopify")),
    "twilio": Scheme(
        "x-twilio-signature",
        "twilio",
        encoding="base64",
        id_header="i-twilio-idempotency-token",
    ),
    "gitlab": Scheme("x-gitlab-token", "token", id_header="idempotency-key", alias=_standard("webhook")),
    "linear": Scheme("linear-signature", timestamp_field="webhookTimestamp", id_header="linear-delivery"),
    "paddle": Scheme(
        "paddle-signature",
        signatures=_after("h1="),
        signed="{timestamp}:{body}",
        timestamp_header="paddle-signature",
        timestamp=_after("ts="),
        id_field="event_id",
    ),
    "none": Scheme("", "none"),
}


def of(webhook: Webhook) -> Scheme:
    if webhook.hmac:
        return _configured(webhook.hmac)
    if webhook.signature == "token":
        return Scheme((webhook.token or Token()).header.lower(), "token")
    return _NAMED[webhook.signature]


def _configured(options: Hmac) -> Scheme:
    return Scheme(
        options.header.lower(),
        signatures=_after(options.prefix),
        signed=options.signed,
        algorithm=options.algorithm,
        encoding=options.encoding,
        timestamp_header=options.timestamp_header and options.timestamp_header.lower(),
        tolerance=options.tolerance.seconds,
        id_header=options.id_header and options.id_header.lower(),
    )
