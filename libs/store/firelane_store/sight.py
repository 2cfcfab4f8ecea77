"""Tables as one project sees them: records with their links and people, and searches among them."""

import heapq
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from firelane_contracts import seen
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Record, Refusal
from firelane_contracts.fields.views import OF_A_LIST, OWN, View, Viewer
from firelane_contracts.plans import Plan
from firelane_contracts.record_fires import RecordRule
from firelane_contracts.seen import Wanted
from firelane_contracts.statuses import AutomationStatus
from firelane_store import resources
from firelane_store.outbox import Store
from firelane_store.records import reading, viewing
from firelane_store.resources import Resource

_PAGE = 500


class Unreachable(Refusal):
    """The table or a field of it is gone, or the table is private to another project."""


class Matches(NamedTuple):
    views: list[View]
    left_out: int
    """How many more matched."""


class Sight:
    """Lasts for one transaction."""

    def __init__(self, connection: Connection, project: str) -> None:
        self._connection = connection
        self._project = project
        self._tables: dict[str, Resource[Table] | None] = {}

    def table(self, name: str) -> Resource[Table]:
        """Raises Unreachable."""
        if (table := self._find(name)) is None:
            raise Unreachable(f"The table {name} no longer exists, or is private to another project")
        return table

    def must_have(self, name: str, wants: Wanted) -> None:
        """Raises Unreachable."""
        if lack := self.lack(self.table(name), wants):
            raise Unreachable(lack)

    def lack(self, table: Resource[Table], wants: Wanted, given: Sequence[str] = OWN) -> str | None:
        """Says which wanted field has been removed, and so would pass for empty in every record."""
        for key, beyond in wants.items():
            if key in given:
                continue
            if (known := table.definition.named(key)) is None:
                return f"The table {table.name} no longer has the field {key!r}"
            link = table.definition.fields[known].link
            other = self._find(link) if beyond and link else None
            if other and (lack := self.lack(other, beyond, (*OWN, *OF_A_LIST))):
                return lack
        return None

    def definition(self, name: str) -> Table | None:
        table = self._find(name)
        return table.definition if table else None

    def views(self, table: Resource[Table], wants: Wanted, records: Sequence[Record]) -> list[View]:
        return list(map(self.viewer(table, wants, records), records))

    def viewer(self, table: Resource[Table], wants: Wanted, records: Sequence[Record]) -> Viewer:
        may_read = partial(Resource.serves, project=self._project)
        return viewing.viewer(self._connection, table, records, may_read, seen.reach(wants))

    def view(self, name: str, id: str, wants: Wanted) -> View | None:
        """The record as it is now, if it is still there to be seen."""
        if (table := self._find(name)) is None:
            return None
        records = list(reading.get_many(self._connection, table, [id]).values())
        return next(iter(self.views(table, wants, records)), None)

    def rule(self, plan: Plan, status: AutomationStatus = "active") -> RecordRule:
        """Raises Unreachable."""
        assert plan.record_table is not None
        return RecordRule(plan, self.table(plan.record_table).definition, self.definition, status)

    def _find(self, name: str) -> Resource[Table] | None:
        if name not in self._tables:
            table = resources.find(self._connection, Table, name)
            self._tables[name] = table if table and table.serves(self._project) else None
        return self._tables[name]


def in_turn(record: str, past: str) -> tuple[bool, str]:
    """A sort key that goes round the table, from the record after `past`."""
    return record <= past, record


async def search(
    store: Store,
    project: str,
    table: str,
    wants: Wanted,
    holds: Callable[[View], bool],
    limit: int,
    past: str = "",
) -> Matches:
    """The oldest records that `holds` is true of, read a page at a time. Raises Unreachable.

    Those newer than the record `past` come first.
    """

    def page(connection: Connection, after: str | None) -> list[View]:
        sight = Sight(connection, project)
        stored = sight.table(table)
        return sight.views(stored, wants, reading.scan(connection, stored, after, _PAGE))

    found: list[View] = []
    count, after = 0, None
    while True:
        views = await store.read(page, after)
        matching = list(filter(holds, views))
        found = heapq.nsmallest(limit, found + matching, key=lambda view: in_turn(view["id"], past))
        count += len(matching)
        if len(views) < _PAGE:
            return Matches(found, count - len(found))
        after = views[-1]["id"]
