"""Answers that particular senders insist on. A request that only tests the URL starts no run."""

import base64
import hmac
import json
import re
from collections.abc import Sequence

from firelane_contracts.body_formats import FORM
from firelane_ingest_webhook import signatures
from firelane_ingest_webhook.answers import Answer, TurnedAway
from firelane_ingest_webhook.request import Request

_PLAIN = b"text/plain; charset=utf-8"
_SSL_CHECK = re.compile(rb"(token=[\w-]*+&)?ssl_check=1(&token=[\w-]*+)?")


def standard(challenge: str, secret: str) -> Answer:
    """The key is derived for this alone, so the answer is no use for forging a delivery."""
    key = hmac.digest(signatures.decoded_key(secret), b"wev-v1", "sha256")
    response = b"v1," + base64.b64encode(hmac.digest(key, challenge.encode(), "sha256"))
    return Answer(200, b"", [(b"webhook-challenge-response", response)], _PLAIN)


def slack_certificate_check(request: Request) -> Answer | None:
    """Slack's own SDK asks for no signature on this."""
    return Answer(200, b"", (), _PLAIN) if _SSL_CHECK.fullmatch(request.data) else None


def slack(request: Request) -> Answer | None:
    match request.payload:
        case {"type": "url_verification", "challenge": str(challenge)}:
            return Answer(200, json.dumps({"challenge": challenge}).encode())
        case {"ssl_check": "1"}:
            return Answer(200, b"", (), _PLAIN)
    return None


def meta(request: Request, verify_tokens: Sequence[str] | None) -> Answer:
    """Without a verify token of its own, the webhook's URL is proof enough."""
    query = request.query
    if query.get("hub.mode") != "subscribe" or "hub.challenge" not in query:
        raise TurnedAway(400, "bad_payload", "A GET needs hub.mode=subscribe and hub.challenge.")
    if verify_tokens is not None and not signatures.is_among(
        query.get("hub.verify_token", ""), verify_tokens
    ):
        raise TurnedAway(403, "bad_signature", "The hub.verify_token is wrong.")
    return Answer(200, query["hub.challenge"].encode(), [(b"x-content-type-options", b"nosniff")], _PLAIN)


def receipt(request: Request, signature: str, accepted: Answer) -> Answer:
    """Twilio and Slack's forms read the answer as an instruction, so theirs says to do nothing."""
    agent = request.headers.get("user-agent", "")
    if signature == "twilio" and agent.startswith("TwilioProxy"):
        return accepted._replace(body=b"<Response/>", content_type=b"text/xml")
    if signature == "slack" and agent.startswith("Slackbot") and request.media_type == FORM:
        return accepted._replace(body=b"", content_type=_PLAIN)
    return accepted
