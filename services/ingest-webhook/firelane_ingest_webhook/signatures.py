"""Checking that a request comes from someone who knows the secret."""

import base64
import hmac
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from firelane_contracts.quantities import in_words
from firelane_ingest_webhook import twilio
from firelane_ingest_webhook.answers import bad_signature
from firelane_ingest_webhook.request import Request
from firelane_ingest_webhook.schemes import Scheme

_UNIX_TIME = re.compile(r"[0-9]{1,14}(\.[0-9]{1,9})?")
_FIRST_IN_MILLISECONDS = 10**11


def verify(request: Request, scheme: Scheme, secrets: Sequence[str], base_url: str) -> None:
    """Raises TurnedAway, with the cause."""
    if scheme.proof == "none":
        return
    scheme = scheme.spoken_in(request.headers)
    offered = _header(request, scheme.header)
    if scheme.proof == "token":
        return _check_token(scheme, offered, secrets)
    timestamp = _timestamp(request, scheme)
    if scheme.proof == "twilio":
        messages = twilio.messages(request, base_url)
    else:
        messages = _messages(request, scheme, timestamp)
    if not _matches(scheme, offered, messages, secrets):
        hint = f" It must be made for a URL under {base_url}." if scheme.proof == "twilio" else ""
        raise bad_signature(f"The signature in {scheme.header} does not match the body and the secret.{hint}")
    if scheme.timestamp_header:
        check_age(timestamp, request.at, scheme.tolerance)


def check_age(timestamp: str, now: float, tolerance: float) -> None:
    if not _UNIX_TIME.fullmatch(timestamp):
        raise bad_signature("The timestamp is missing or is not a Unix time.")
    sent = float(timestamp)
    age = now - (sent / 1000 if sent >= _FIRST_IN_MILLISECONDS else sent)
    if abs(age) > tolerance:
        side = "old" if age > 0 else "in the future"
        raise bad_signature(
            f"The timestamp is {in_words(abs(age))} {side}; {in_words(tolerance)} is allowed."
        )


def is_among(offered: str, secrets: Sequence[str]) -> bool:
    return any(hmac.compare_digest(offered.encode(), _bytes(secret)) for secret in secrets)


def _check_token(scheme: Scheme, offered: str, secrets: Sequence[str]) -> None:
    kind, _, credential = offered.partition(" ")
    if not (is_among(offered, secrets) or (kind.lower() == "bearer" and is_among(credential, secrets))):
        raise bad_signature(f"The token in {scheme.header} is wrong.")


def _header(request: Request, name: str) -> str:
    if value := request.headers.get(name):
        return value
    raise bad_signature(f"The {name} header is missing.")


def _timestamp(request: Request, scheme: Scheme) -> str:
    if scheme.timestamp_header is None:
        return ""
    value = _header(request, scheme.timestamp_header)
    if scheme.timestamp is None:
        return value
    if found := scheme.timestamp.search(value):
        return found[1]
    raise bad_signature(f"The {scheme.timestamp_header} header has no timestamp.")


def _messages(request: Request, scheme: Scheme, timestamp: str) -> Iterator[bytes]:
    around = scheme.signed.replace("{timestamp}", timestamp.replace("{", "")).split("{body}")
    if scheme.id_header and "{id}" in scheme.signed:
        around = [text.replace("{id}", _header(request, scheme.id_header)) for text in around]
    before, after = around[0].encode(), around[1].encode()
    yield b"".join((before, request.data, after))
    # A sender may sign before or after it compresses.
    if request.wire is not request.data:
        yield b"".join((before, request.wire, after))


def _matches(scheme: Scheme, header: str, messages: Iterator[bytes], secrets: Sequence[str]) -> bool:
    hexadecimal = scheme.encoding == "hex"
    offered = [
        (found.lower() if hexadecimal else found).encode() for found in scheme.signatures.findall(header)
    ]
    for message in messages:
        for secret in secrets:
            if keyed := _keyed(secret, scheme.algorithm, scheme.base64_key):
                mac = keyed.copy()
                mac.update(message)
                expected = mac.hexdigest().encode() if hexadecimal else base64.b64encode(mac.digest())
                if any(hmac.compare_digest(expected, signature) for signature in offered):
                    return True
    return False


@lru_cache(maxsize=4096)
def _keyed(secret: str, algorithm: str, base64_key: bool) -> hmac.HMAC | None:
    key = decoded_key(secret) if base64_key else _bytes(secret)
    return hmac.new(key, digestmod=algorithm) if key else None


def decoded_key(secret: str) -> bytes:
    """The key of a Standard Webhooks secret. Empty if it is not one."""
    try:
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    except ValueError:
        return b""


def _bytes(secret: str) -> bytes:
    return secret.encode(errors="surrogatepass")
