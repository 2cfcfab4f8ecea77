"""What a run may keep of a request: everything but credentials."""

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


def body(request: Request) -> bytes:
    """GitHub's `ping` and `meta` events quote the webhook's URL, which with no signature is all the proof."""
    if request.signed_by is None or "x-github-event" in request.headers:
        return request.data.replace(request.token.encode(), _HIDDEN.encode())
    return request.data


def _without_credentials(values: Mapping[str, str], token: str) -> dict[str, str]:
    # A proxy repeats the URL in headers such as X-Original-URI, query and all.
    return {
        name: _HIDDEN if token in value else value
        for name, value in values.items()
        if not is_credential(name[:100])
    }
