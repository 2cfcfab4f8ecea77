"""Changes to tables through the API, which share transactions."""

from collections.abc import Callable
from typing import Any, cast

from sqlalchemy import Connection

from firelane_api.errors import Refused
from firelane_contracts.fields.records import Refusal
from firelane_platform.batching import Batcher
from firelane_platform.database import T
from firelane_store.outbox import Store
from firelane_store.records import sharing
from firelane_store.steadiness import steady

Work = Callable[[Connection], Any]


class TableWrites:
    def __init__(self, store: Store) -> None:
        self._batcher: Batcher[Work, Any] = sharing.batcher(lambda batch: store.write(_commit, batch))

    async def write(self, work: Callable[[Connection], T]) -> T:
        """`work` changes no definition, and raises Refused or Refusal only before it has written."""
        return cast(T, await self._batcher.submit(work))


def _commit(connection: Connection, batch: list[Work]) -> list[Any]:
    results = []
    with steady(connection):
        for work in sharing.while_there_is_time(batch):
            try:
                results.append(work(connection))
            except (Refused, Refusal) as refusal:
                results.append(refusal)
    return results
