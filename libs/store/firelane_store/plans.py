"""Reading plans, which never change and so are cached without expiry."""

from collections.abc import Iterable

from cachetools import LRUCache
from sqlalchemy import Connection, select

from firelane_contracts.plans import Plan
from firelane_platform.database.sql import among
from firelane_store.outbox import Store
from firelane_store.schema.definitions import definitions, versions

Version = tuple[str, int]

CURRENT = (versions.c.definition_id == definitions.c.id) & (versions.c.version == definitions.c.version)
"""Joins a definition to its present version."""

_CACHED = 20_000
_CONTENTS = select(versions).where(
    among(versions.c.definition_id, "ids"), among(versions.c.version, "versions")
)


def load(connection: Connection, wanted: set[Version]) -> dict[Version, Plan]:
    """Those of `wanted` that exist."""
    rows = connection.execute(
        _CONTENTS, {"ids": {id for id, _ in wanted}, "versions": {v for _, v in wanted}}
    )
    return {
        (id, version): Plan.decode(content) for id, version, content, *_ in rows if (id, version) in wanted
    }


class Plans:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: LRUCache[Version, Plan] = LRUCache(_CACHED)

    async def get(self, wanted: Iterable[Version]) -> dict[Version, Plan]:
        """Those of `wanted` that exist, in at most one query."""
        distinct = set(wanted)
        found = {version: self._cache[version] for version in distinct if version in self._cache}
        if missing := distinct - found.keys():
            loaded = await self._store.read(load, missing)
            self._cache.update(loaded)
            found |= loaded
        return found
