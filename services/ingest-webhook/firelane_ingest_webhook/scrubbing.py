"""The headers and query that a run may keep: everything but credentials."""

from collections.abc import Mapping

from firelane_contracts.credentials import is_credential
from firelane_ingest_webhook.request import Request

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
        if not is_credential(name[:100])
    }
