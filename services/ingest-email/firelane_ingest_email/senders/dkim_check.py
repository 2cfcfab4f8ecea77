"""The part of DKIM that needs the signer's key."""

import base64
from functools import lru_cache
from typing import NamedTuple

import dkim
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils

from firelane_ingest_email.reading.signatures import Signature
from firelane_ingest_email.senders.records import Records

_SHORTEST_RSA = 1024  # RFC 8301


class _Key(NamedTuple):
    public: object
    flags: list[bytes]


async def dkim_flaw(signature: Signature, records: Records) -> str | None:
    """Why the signature does not count, or None if it does. Raises Unavailable."""
    if signature.flaw:
        return signature.flaw
    name = f"{signature.selector}._domainkey.{signature.domain}"
    keys = [key for record in (await records.get(name, "TXT"))[:3] if (key := _key(record))]
    if not keys:
        return f"has no usable key at {name}"
    key = next((key for key in keys if _verifies(key.public, signature)), None)
    if key is None:
        return f"does not verify with the key at {name}"
    if signature.by_subdomain and b"s" in key.flags:
        return "is on behalf of a subdomain (i=), which its key forbids (t=s)"
    return None


@lru_cache(maxsize=256)
def _key(record: bytes) -> _Key | None:
    try:
        tags = dkim.parse_tag_value(record)
        data, kind = base64.b64decode(tags[b"p"]), tags.get(b"k", b"rsa")
        if kind == b"ed25519":
            public: object = ed25519.Ed25519PublicKey.from_public_bytes(data)
        else:
            public = serialization.load_der_public_key(data)
    except (dkim.InvalidTagValueList, KeyError, ValueError, UnsupportedAlgorithm):
        return None
    usable = (
        tags.get(b"v", b"DKIM1") == b"DKIM1"
        and b"sha256" in _listed(tags.get(b"h", b"sha256"))
        and {b"*", b"email"} & set(_listed(tags.get(b"s", b"*")))
        and not (isinstance(public, rsa.RSAPublicKey) and public.key_size < _SHORTEST_RSA)
    )
    return _Key(public, _listed(tags.get(b"t", b""))) if usable else None


def _listed(value: bytes) -> list[bytes]:
    return [item.strip() for item in value.split(b":")]


def _verifies(key: object, signature: Signature) -> bool:
    try:
        if isinstance(key, rsa.RSAPublicKey) and signature.algorithm == "rsa-sha256":
            key.verify(
                signature.value, signature.digest, padding.PKCS1v15(), utils.Prehashed(hashes.SHA256())
            )
        elif isinstance(key, ed25519.Ed25519PublicKey) and signature.algorithm == "ed25519-sha256":
            key.verify(signature.value, signature.digest)
        else:
            return False
    except (InvalidSignature, ValueError):
        return False
    return True
