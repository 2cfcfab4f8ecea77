"""Recognising credentials: by the name of a header or parameter, and by the spellings of a known value."""

import base64
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

MASK = "[secret]"
# Anything shorter would turn up all over ordinary answers.
SHORTEST = 4

_CREDENTIAL = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|signature|hmac|token|secret|passw|passphrase|credential|jwt|assertion|oidc"
    r"|(api|access|private|subscription|functions?|license|app|client|webhook|security).?key"
    r"|(^|[^a-z])(sig|pwd|pass|session(.?id)?)($|[^a-z])|^(x.)?key$"
)


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name.lower()) is not None


def spellings(secrets: Iterable[str]) -> list[str]:
    """The forms in which a target is likely to echo each secret, longest first."""
    forms: set[str] = set()
    for secret in secrets:
        if len(secret) >= SHORTEST:
            data, escaped = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
            forms |= {secret, secret.strip() or secret, escaped, escaped.replace("/", "\\/")}
            forms |= {quote(data, safe=""), quote(data), quote_plus(data), base64.b64encode(data).decode()}
    return sorted(forms, key=len, reverse=True)
