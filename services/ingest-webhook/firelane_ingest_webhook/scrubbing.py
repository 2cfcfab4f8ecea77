"""The headers and query that a run may keep: everything but credentials."""

import re
from collections.abc import Mapping
from functools import lru_cache

from firelane_ingest_webhook.request import Request

_CREDENTIAL = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|signature|hmac|token|secret|passw|passphrase|credential|jwt|assertion|oidc"
    r"|(api|access|private|subscription|functions?|license|app|client|webhook|security).?key"
    r"|(^|[^a-z])(sig|pwd|pass|session(.?id)?)($|[^a-z])|^(x.)?key$"
)
_HIDDEN = "[hidden]"


def headers(request: Request, signature_header: str) -> dict[str, str]:
    kept = _without_credentials(request.headers, request.token)
    kept.pop(signature_header, None)
    return kept


def query(request: Request) -> dict[str, str] | None:
    return _without_credentials(request.query, request.token) if request.query_text else None


def _without_credentials(values: Mapping[str, str], token: str) -> dict[str, str]:
    # A proxy repeats the URL in headers such as X-Original-URI, query and all.
    return {
        name: _HIDDEN if token in value else value
        for name, value in values.items()
        if not _is_credential(name[:100])
    }


@lru_cache(maxsize=1024)
def _is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name.lower()) is not None
