"""Where a body's bytes go: in the event itself or, when large, in the caller's blob store."""

from typing import Any, Protocol

from firelane_contracts.events import INLINE_BYTES, Body


class BlobStore(Protocol):
    async def put(self, data: bytes) -> str: ...

    async def get(self, name: str) -> bytes: ...


async def pack(data: bytes, blobs: BlobStore, **details: Any) -> Body:
    if len(data) <= INLINE_BYTES:
        return Body.inline(data, **details)
    return Body(size=len(data), blob=await blobs.put(data), **details)


async def unpack(body: Body | None, blobs: BlobStore) -> bytes:
    if body is None:
        return b""
    return await blobs.get(body.blob) if body.blob else body.inline_bytes()
