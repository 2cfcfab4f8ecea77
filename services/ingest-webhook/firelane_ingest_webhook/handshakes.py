"""Requests in which a sender tests the URL. They start no run."""

import json
from collections.abc import Sequence

from firelane_ingest_webhook import signatures
from firelane_ingest_webhook.answers import Answer, TurnedAway
from firelane_ingest_webhook.request import Request

_PLAIN = b"text/plain; charset=utf-8"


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
