"""A record trigger's history: the log of its table."""

from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence

from sqlalchemy import Connection

from firelane_api.operations.rehearsing.stage import PAGE, Logged, Source
from firelane_contracts import seen
from firelane_contracts.fields.records import Change, Record, sides
from firelane_contracts.fields.views import Viewer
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
        name, sight = self.plan.record_table or "", Sight(connection, self.plan.project)
        try:
            self.table, self.rule = sight.table(name), sight.rule(self.plan)
        except Unreachable:
            self.stage.notes["no_history"] = f"The project has no saved table {name}, so nothing is replayed."
            return
        self.cannot_be_judged = bool(sight.lack(self.table, self.plan.wants_at_admission))
        self.reads_a_removed_field = bool(sight.lack(self.table, self.plan.wants["record"]))
        columns = record_changes.c
        self.stage.keep_to_latest(connection, columns.seq, columns.at, columns.table_id == self.table.id)

    async def logged(self) -> AsyncGenerator[Logged]:
        stage, after, reach = self.stage, 0, seen.reach(self.plan.wants["record"])
        while self.table:
            place = self.table.id, self.table.version, self.plan.project, reach, after
            if place not in stage.last_page:
                stage.last_page = {place: await self.read(self._page, after)}
            changes, viewer = stage.last_page[place]
            yield changes, viewer
            if len(changes) < PAGE or changes[-1].at > stage.until:
                return
            after = changes[-1].seq

    def viewer(self, connection: Connection, records: Sequence[Record]) -> Viewer:
        assert self.table is not None
        return Sight(connection, self.plan.project).viewer(self.table, self.plan.wants["record"], records)

    def _page(self, connection: Connection, after: int) -> Logged:
        assert self.table is not None
        changes = log.changes(connection, self.table, self.stage.since, after, PAGE)
        return changes, self.viewer(connection, sides(changes))


class Changes(OnTable):
    async def pages(self) -> AsyncGenerator[Iterable[Occurrence]]:
        async for changes, viewer in self.logged():
            yield self._judged([one for one in changes if one.at <= self.stage.until], viewer)

    def _judged(self, changes: list[Change], viewer: Viewer) -> Iterator[Occurrence]:
        rule, skipped = self.rule, Counter[str]()
        if self.cannot_be_judged:
            skipped.update(_why_not(change, "no_record") for change in filter(rule.hears, changes))
            changes = []
        for change, view, holds in rule.judged(changes, viewer):
            if holds and not change.author.quiet:
                yield Occurrence(change.seq, rule.stand_in(change), b"", view, at=change.at)
            else:
                skipped[_why_not(change, "condition")] += 1
        for why, times in skipped.items():
            yield Occurrence(0, rule.fire(self.plan.id, 0), times=times, skipped=why)


def _why_not(change: Change, otherwise: str) -> str:
    return "quiet_import" if change.author.quiet else otherwise
