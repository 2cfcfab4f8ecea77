"""Credentials in requests and answers: the names that carry them, and the spellings of a known value."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

MASK = "[secret]"
# Anything shorter turns up inside ordinary words and numbers.
SHORTEST = 4
_SHORTEST_WITHIN = 12

_CREDENTIAL = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|signature|hmac|token|secret|passw|passphrase|credential|jwt|assertion|oidc"
    r"|(api|access|private|subscription|functions?|license|app|client|webhook|security).?key"
    r"|(^|[^a-z])(sig|pwd|pass|session(.?id)?)($|[^a-z])|^(x.)?key$"
)


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name.lower()) is not None


def header_value(header: str, prefix: str | None, secret: str) -> str:
    """With no prefix given, Authorization takes `Bearer ` and any other header takes none."""
    usual = "Bearer " if header.lower() == "authorization" else ""
    return (usual if prefix is None else prefix) + secret


def spellings(secrets: Iterable[str]) -> list[str]:
    """The forms in which a target is likely to echo each secret, longest first."""
    forms: set[str] = set()
    for secret in {form for one in secrets for form in (one, one.strip())}:
        forms.add(secret)
        if len(secret) >= SHORTEST:
            data, escaped = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
            forms |= {escaped, escaped.replace("/", "\\/"), data.hex(), data.hex().upper()}
            forms |= {quote(data, safe=""), quote(data), quote_plus(data), base64.b64encode(data).decode()}
            forms.update(_within_base64(data) if len(data) >= _SHORTEST_WITHIN else ())
    return sorted(filter(str.strip, forms), key=len, reverse=True)


def masked_text(text: str, forms: Iterable[str]) -> str:
    """`forms` are longest first. A short one is masked only where it stands alone."""
    for form in forms:
        if len(form) >= SHORTEST:
            text = text.replace(form, MASK)
        elif form in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", MASK, text)
    return text


def _within_base64(data: bytes) -> Iterator[str]:
    """What it becomes inside a longer text, such as a whole header: a form for each place in a group."""
    for skipped in range(3):
        groups = data[skipped : len(data) - (len(data) - skipped) % 3]
        yield base64.b64encode(groups).decode()
        yield base64.urlsafe_b64encode(groups).decode()
