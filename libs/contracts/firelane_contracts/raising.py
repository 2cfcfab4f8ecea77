"""Making the event that the API and the `emit` step publish."""

import time
from typing import Any

from firelane_contracts import bodies, ids, jsontext
from firelane_contracts.catalog import Catalog
from firelane_contracts.events import Raised


async def raise_event(
    catalog: Catalog,
    blobs: bodies.BlobStore,
    *,
    project: str,
    name: str,
    id: str,
    data: Any,
    source: str = "",
    depth: int = 0,
    traceparent: str | None = None,
) -> Raised:
    return Raised(
        id=ids.derived(project, "event", source, name, id),
        name=name,
        project=project,
        shared=catalog.is_shared(project),
        at=time.time(),
        body=await bodies.pack(jsontext.dumps({"name": name, "id": id, "data": data}), blobs),
        listeners=catalog.listeners(name, project),
        depth=depth,
        traceparent=traceparent,
    )
