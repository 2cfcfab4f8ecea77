"""A record trigger's history: the log of its table."""

from collections import Counter
from collections.abc import AsyncGenerator
from functools import partial

from sqlalchemy import Connection

from firelane_api.operations.rehearsing.stage import PAGE, Source
from firelane_contracts.fields.records import Change
from firelane_contracts.rehearsal.tally import Occurrence
from firelane_store.records import log
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.records import record_changes
from firelane_store.sight import Sight, Unreachable


class OnTable(Source):
    table: StoredTable | None = None

    async def survey(self) -> None:
        await self.read(self._survey)

    def _survey(self, connection: Connection) -> None:
        name = self.plan.record_table or ""
        try:
            self.table = Sight(connection, self.plan.project).table(name)
        except Unreachable:
            self.stage.notes["no_history"] = f"The project has no saved table {name}, so nothing is replayed."
            return
        columns = record_changes.c
        self.stage.keep_to_latest(connection, columns.seq, columns.at, columns.table_id == self.table.id)

    async def logged(self) -> AsyncGenerator[list[Change]]:
        stage, after = self.stage, 0
        while self.table:
            if stage.last_page[0] != (place := (self.table.id, after)):
                stage.last_page = place, await self.read(log.changes, self.table, stage.since, after, PAGE)
            page = stage.last_page[1]
            if page:
                yield page
            if len(page) < PAGE or page[-1].at > stage.until:
                return
            after = page[-1].seq


class Changes(OnTable):
    async def pages(self) -> AsyncGenerator[list[Occurrence]]:
        async for changes in self.logged():
            yield await self.read(self._judged, [one for one in changes if one.at <= self.stage.until])

    def _judged(self, connection: Connection, changes: list[Change]) -> list[Occurrence]:
        assert self.table is not None
        sight, heard = Sight(connection, self.plan.project), []
        rule, skipped = sight.rule(self.plan), Counter[str]()
        views = partial(sight.views, self.table, self.plan.wants["record"])
        for change, view, holds in rule.judged(changes, views):
            if holds and not change.author.quiet:
                heard.append(Occurrence(change.seq, rule.of_change(change, passed=True), b"", view))
            else:
                skipped["quiet_import" if change.author.quiet else "condition"] += 1
        return heard + [
            Occurrence(0, rule.fire(self.plan.id, 0), times=times, skipped=why)
            for why, times in skipped.items()
        ]
