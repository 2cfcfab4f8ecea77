"""A record trigger's history: the log of its table."""

from collections import Counter
from collections.abc import AsyncGenerator
from functools import cached_property, partial

from sqlalchemy import Connection

from firelane_api.operations.rehearsing.stage import PAGE, Source
from firelane_contracts import references
from firelane_contracts.events import Fire
from firelane_contracts.fields.records import Change
from firelane_contracts.record_fires import RecordRule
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
    _last: Fire | None = None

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
                heard.append(Occurrence(change.seq, self._fire(rule, change), b"", view))
            else:
                skipped["quiet_import" if change.author.quiet else "condition"] += 1
        return heard + [
            Occurrence(0, rule.fire(self.plan.id, 0), times=times, skipped=why)
            for why, times in skipped.items()
        ]

    def _fire(self, rule: RecordRule, change: Change) -> Fire:
        """Making one is a quarter of the work, and mostly only its time and depth are looked at."""
        last = self._last
        if last is None or self._tells_fires_apart or (last.depth or 0) != change.author.depth:
            last = rule.of_change(change, passed=True)
        elif last.at != change.at:
            last = last.model_copy(update={"at": change.at})
        self._last = last
        return last

    @cached_property
    def _tells_fires_apart(self) -> bool:
        tokens = references.tokens_in(self.plan.written(), ())
        conditions = references.tokens_of_steps(self.plan.steps)
        return any(token.path[:1] in (("run",), ("trigger",)) for token in (*tokens, *conditions))
