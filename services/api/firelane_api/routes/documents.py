"""The API's own description and the schema of a definitions file. Neither needs a token."""

import asyncio
from collections.abc import Sequence
from functools import cache
from typing import Any

from fastapi import APIRouter

from firelane_api.web.openapi import describe
from firelane_api.web.routing import router_for
from firelane_contracts.definitions import Definitions


@cache
def _schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Definitions.model_json_schema()}


def router_describing(routers: Sequence[APIRouter]) -> APIRouter:
    router = router_for("documents", public=True)
    described = cache(lambda: describe(routers))

    @router.get("/openapi.json")
    async def get_openapi() -> dict[str, Any]:
        """This document."""
        return await asyncio.to_thread(described)

    @router.get("/schema")
    async def get_schema() -> dict[str, Any]:
        """The JSON Schema of a definitions file."""
        return await asyncio.to_thread(_schema)

    return router
