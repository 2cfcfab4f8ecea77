"""A table trigger's history: the rebuilds of the tables that it watches."""

from collections.abc import AsyncGenerator

from sqlalchemy import Connection, select, tuple_

from firelane_api.operations.rehearsing.stage import PAGE, Source
from firelane_contracts import ids, jsontext
from firelane_contracts.definitions.tables import Table
from firelane_contracts.rehearsal.tally import Occurrence
from firelane_platform.database.sql import among
from firelane_store import resources
from firelane_store.schema.records import rebuilds

_ORDER = rebuilds.c.updated_at, rebuilds.c.seq


class Rebuilds(Source):
    async def survey(self) -> None:
        await self.read(self._survey)

    def _survey(self, connection: Connection) -> None:
        found = (resources.find(connection, Table, name) for name in self.trigger.watched)
        self._names = {table.id: table.name for table in found if table and table.serves(self.plan.project)}
        self._finished = among(rebuilds.c.table_id, self._names) & (rebuilds.c.status == "finished")
        self.stage.keep_to_latest(connection, rebuilds.c.seq, rebuilds.c.updated_at, self._finished)

    async def pages(self) -> AsyncGenerator[list[Occurrence]]:
        after = self.stage.since, 0
        while page := await self.read(self._page, after):
            yield page
            after = page[-1].fire.at, page[-1].cause

    def _page(self, connection: Connection, after: tuple[float, int]) -> list[Occurrence]:
        later = (tuple_(*_ORDER) > after) & (rebuilds.c.updated_at <= self.stage.until)
        heard = []
        for row in connection.execute(
            select(rebuilds).where(self._finished, later).order_by(*_ORDER).limit(PAGE)
        ):
            rows = jsontext.loads(row.detail).get("rows")
            origin = {"table": self._names[row.table_id], "author": row.author, "rows": rows}
            id = ids.derived(self.plan.id, "rebuild", row.table_id, row.id)
            heard.append(Occurrence(row.seq, self.fire(id, row.updated_at, origin=origin)))
        return heard
