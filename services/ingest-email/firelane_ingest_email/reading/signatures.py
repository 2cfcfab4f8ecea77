"""The part of DKIM that needs the whole mail and no key: what each signature claims to have signed."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from firelane_contracts.definitions.email import canonical_domain
from firelane_ingest_email.reading.mime import Part

MAX_SIGNATURES = 20

_LONGEST = 8192
_MOST_SIGNED = 200
# dkimpy's patterns take quadratic time or worse on a long run of white space.
_LONG_GAP = re.compile(rb"\s{80}")


class Signature(NamedTuple):
    domain: str
    selector: str = ""
    algorithm: str = ""
    digest: bytes = b""
    """SHA-256 of the signed headers."""
    value: bytes = b""
    by_subdomain: bool = False
    """Its `i=` names a subdomain of `d=`, which a key can forbid."""
    flaw: str | None = None
    """Why no key could make it count."""


def signatures_of(top: Part) -> list[Signature]:
    fields = top.headers.all(b"dkim-signature")[:MAX_SIGNATURES]
    if not fields:
        return []
    body_hash = cache(partial(_body_hash, top))
    readable = (field for field in fields if len(field[1]) <= _LONGEST and not _LONG_GAP.search(field[1]))
    return [found for field in readable if (found := _signature(top, field, body_hash))]


def _signature(top: Part, field: tuple[bytes, bytes], body_hash: Callable[[bool], bytes]) -> Signature | None:
    import dkim

    try:
        tags = dkim.parse_tag_value(field[1])
        domain = canonical_domain(tags[b"d"].decode())
    except (dkim.InvalidTagValueList, KeyError, ValueError):
        return None
    try:
        dkim.validate_signature_fields(tags)
        policy = dkim.CanonicalizationPolicy.from_c_value(tags.get(b"c", b"simple/simple").lower())
        signed = [name.strip().lower() for name in tags[b"h"].split(b":")]
        if flaw := _weakness(tags, signed):
            return Signature(domain, flaw=flaw)
        if body_hash(policy.body_algorithm.name == b"relaxed") != base64.b64decode(tags[b"bh"]):
            return Signature(domain, flaw="does not match the body, which was changed on the way")
        hasher = hashlib.sha256()
        counts = Counter(signed).items()
        fields = [_with_crlf(each) for name, count in counts for each in top.headers.all(name)[-count:]]
        dkim.hash_headers(
            hasher, policy, policy.canonicalize_headers(fields), signed, _with_crlf(field), tags
        )
        by_subdomain = tags.get(b"i", tags[b"d"]).rpartition(b"@")[2].lower() != tags[b"d"].lower()
        selector, value = canonical_domain(tags[b"s"].decode()), base64.b64decode(tags[b"b"])
        return Signature(domain, selector, tags[b"a"].decode(), hasher.digest(), value, by_subdomain)
    except (dkim.DKIMException, dkim.InvalidCanonicalizationPolicyError, ValueError, IndexError):
        return Signature(domain, flaw="is malformed or has expired")


def _weakness(tags: dict[bytes, Any], signed: list[bytes]) -> str | None:
    if b"l" in tags:
        return "covers only part of the body (l=), so anyone could have added to it"
    if b"from" not in signed:
        return "does not cover the From header"
    if len(signed) > _MOST_SIGNED:
        return f"covers more than {_MOST_SIGNED} headers"
    if tags[b"a"] == b"rsa-sha1":
        return "uses SHA-1, which RFC 8301 forbids"
    return None


def _with_crlf(field: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    return field[0], _crlf(field[1] + b"\n")


def _crlf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _body_hash(top: Part, relaxed: bool) -> bytes:
    """RFC 6376, 3.4.3 and 3.4.4. dkimpy's own takes quadratic time on a run of spaces."""
    body = top.source[top.start :].replace(b"\r\n", b"\n") + b"\n"
    if relaxed:
        body = body.replace(b"\t", b" ")
        while b"  " in body:
            body = body.replace(b"  ", b" ")
        body = body.replace(b" \n", b"\n")
    body = body.rstrip(b"\n").replace(b"\n", b"\r\n")
    return hashlib.sha256(body + b"\r\n" if body or not relaxed else b"").digest()
