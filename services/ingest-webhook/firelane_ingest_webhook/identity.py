"""What names a delivery, so that a repeat of it is known."""

import hashlib
from typing import NamedTuple

from firelane_contracts import ids
from firelane_contracts.tokens import dig
from firelane_ingest_webhook.hooks import Hook
from firelane_ingest_webhook.request import Request


class Identity(NamedTuple):
    run: str
    digest: str | None
    """Set when the caller chose the key. A provider may change the body between tries of one delivery."""


async def of(request: Request, hook: Hook) -> Identity | None:
    if key := await _digest(request) if hook.scheme.named_by_body else _delivery_id(request):
        return Identity(ids.derived(hook.entry.id, "key", key), None)
    if key := request.headers.get("idempotency-key") or request.headers.get("x-idempotency-key"):
        return Identity(ids.derived(hook.entry.id, "key", key), await _digest(request))
    if event := _cloud_event(request):
        return Identity(ids.derived(hook.entry.id, "key", event), None)
    return None


async def _digest(request: Request) -> str:
    return (await request.compute(hashlib.sha256, request.data)).hexdigest()[:32]


def _delivery_id(request: Request) -> str | None:
    if (scheme := request.signed_by) is None:
        return None
    if scheme.id_field:
        return _field(request, scheme.id_field)
    return request.headers.get(scheme.id_header) if scheme.id_header else None


def _cloud_event(request: Request) -> tuple[str, str] | None:
    if request.media_type == "application/cloudevents+json":
        source, id = _field(request, "source"), _field(request, "id")
    else:
        source, id = request.headers.get("ce-source"), request.headers.get("ce-id")
    return (source, id) if source and id else None


def _field(request: Request, name: str) -> str | None:
    value = dig(request.payload, [name])
    return value if isinstance(value, str) else None
