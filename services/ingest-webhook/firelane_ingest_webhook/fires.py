"""A request as a fire on the bus."""

from firelane_contracts import bodies, topics
from firelane_contracts.events import Refusal
from firelane_ingest_webhook import scrubbing
from firelane_ingest_webhook.hooks import Hook
from firelane_ingest_webhook.request import Request
from firelane_platform import tracing
from firelane_platform.bus import Message
from firelane_platform.service import Parts


async def publish(
    parts: Parts, hook: Hook, request: Request, id: str, digest: str | None, refusal: Refusal | None = None
) -> None:
    """Return once the fire is durable. Raises Unavailable."""
    data, shape, trace = scrubbing.body(request), request.shape, request.headers.get("traceparent")
    fire = hook.entry.fire(
        id,
        request.at,
        body=await bodies.pack(data, parts.blobs, format=shape.format, charset=shape.charset),
        headers=scrubbing.headers(request, hook.scheme.header),
        query=scrubbing.query(request),
        digest=digest,
        traceparent=tracing.origin("webhook", id, request.at, trace, hook.entry.name),
        refusal=refusal,
    )
    key = (
        hook.entry.order_key(fire, request.data, request.payload)
        if hook.entry.order and not refusal
        else None
    )
    await parts.bus.publish([Message(topics.FIRES, fire.encode(), key)])
