"""Checking that a request comes from someone who knows the secret."""

import base64
import binascii
import hmac
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.hmac import HMAC

from firelane_contracts import signing
from firelane_contracts.quantities import in_words
from firelane_ingest_webhook import twilio
from firelane_ingest_webhook.answers import TurnedAway, bad_signature
from firelane_ingest_webhook.request import Request
from firelane_ingest_webhook.schemes import Scheme

_UNIX_TIME = re.compile(r"[0-9]{1,14}")
_FIRST_IN_MILLISECONDS = 10**11


def verify(request: Request, scheme: Scheme, secrets: Sequence[str], base_url: str) -> Scheme:
    """Returns `scheme` or its alias, whichever holds. Raises TurnedAway, with the cause."""
    try:
        if scheme.proof == "token":
            _check_token(request, scheme, secrets)
        else:
            _check_hmac(request, scheme, secrets, base_url)
    except TurnedAway:
        if scheme.alias is None or scheme.alias.header not in request.headers:
            raise
        return verify(request, scheme.alias, secrets, base_url)
    return scheme


def check_age(timestamp: str, now: float, tolerance: float) -> None:
    if not _UNIX_TIME.fullmatch(timestamp):
        raise bad_signature("The timestamp is missing or is not a whole number of Unix seconds.")
    sent = int(timestamp)
    age = now - (sent / 1000 if sent >= _FIRST_IN_MILLISECONDS else sent)
    if abs(age) > tolerance:
        side = "old" if age > 0 else "in the future"
        raise bad_signature(
            f"The timestamp is {in_words(abs(age))} {side}; {in_words(tolerance)} is allowed."
        )


def is_among(offered: str, secrets: Sequence[str]) -> bool:
    return any(hmac.compare_digest(offered.encode(), _bytes(secret)) for secret in secrets)


def _check_token(request: Request, scheme: Scheme, secrets: Sequence[str]) -> None:
    offered = _header(request, scheme.header)
    kind, _, credential = offered.partition(" ")
    if not (is_among(offered, secrets) or (kind.lower() == "bearer" and is_among(credential, secrets))):
        raise bad_signature(f"The token in {scheme.header} is wrong.")


def _check_hmac(request: Request, scheme: Scheme, secrets: Sequence[str], base_url: str) -> None:
    offered, covered = _header(request, scheme.header), "the body"
    if scheme.proof == "twilio":
        scheme, covered = replace(scheme, algorithm=twilio.algorithm(request)), f"the URL under {base_url}"
        messages = twilio.messages(request, base_url)
    else:
        messages = _messages(request, scheme)
    if not _matches(scheme, offered, messages, secrets):
        raise bad_signature(f"The signature in {scheme.header} does not match {covered} and the secret.")


def _header(request: Request, name: str) -> str:
    if value := request.headers.get(name):
        return value
    raise bad_signature(f"The {name} header is missing.")


def _recent_timestamp(request: Request, scheme: Scheme) -> str:
    if scheme.timestamp_header is None:
        return ""
    timestamp = _header(request, scheme.timestamp_header)
    if scheme.timestamp:
        timestamp = next(iter(scheme.timestamp.findall(timestamp)), "")
    check_age(timestamp, request.at, scheme.tolerance)
    return timestamp


def _messages(request: Request, scheme: Scheme) -> Iterator[bytes]:
    around = scheme.signed.replace("{timestamp}", _recent_timestamp(request, scheme)).split("{body}")
    if scheme.id_header and "{id}" in scheme.signed:
        around = [text.replace("{id}", _header(request, scheme.id_header)) for text in around]
    before, after = around[0].encode(), around[1].encode()
    yield b"".join((before, request.data, after))
    # A sender may sign before or after it compresses.
    if request.wire is not request.data:
        yield b"".join((before, request.wire, after))


def _matches(scheme: Scheme, header: str, messages: Iterator[bytes], secrets: Sequence[str]) -> bool:
    offered = scheme.signatures.findall(header)
    for message in messages:
        for secret in secrets:
            if (keyed := _keyed(secret, scheme.algorithm, scheme.base64_key)) is None:
                continue
            mac = keyed.copy()
            mac.update(message)
            digest = mac.finalize()
            for signature in offered:
                if _spells(signature.encode(), digest, scheme):
                    return True
    return False


def _spells(signature: bytes, digest: bytes, scheme: Scheme) -> bool:
    if scheme.encoding == "hex":
        return hmac.compare_digest(signature.lower(), binascii.hexlify(digest))
    return hmac.compare_digest(signature, base64.b64encode(digest))


@lru_cache(maxsize=4096)
def _keyed(secret: str, algorithm: str, base64_key: bool) -> HMAC | None:
    key = decoded_key(secret) if base64_key else _bytes(secret)
    return HMAC(key, getattr(hashes, algorithm.upper())()) if key else None


def decoded_key(secret: str) -> bytes:
    """The key of a Standard Webhooks secret. Empty if it is not one."""
    try:
        return signing.base64_key(secret)
    except ValueError:
        return b""


def _bytes(secret: str) -> bytes:
    return secret.encode(errors="surrogatepass")
