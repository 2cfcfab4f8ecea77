"""The newest runs of any set of definitions and statuses, in a time that does not grow with the history.

No index holds the runs of several definitions or statuses in one order, and none holds only those that
succeeded, since every run would pay for it.
"""

import heapq
import math
from collections.abc import Sequence
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, func, select

from firelane_api.operations.health import having, nth_newest
from firelane_contracts.statuses import RunStatus
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import runs

Conditions = list[ColumnElement[bool]]

_GLANCE = 4000
_SHALLOW = 30
_MOST_PASSED_OVER = 5000


class Search:
    """`ids` are the definitions, or None for all. `since` is the lowest `seq`, and `before` is above all."""

    def __init__(self, connection: Connection, ids: set[str] | None, since: int, before: int) -> None:
        self._connection = connection
        self._ids = ids
        self._since = since
        self._before = before

    def page(self, statuses: Sequence[RunStatus], limit: int) -> tuple[list[int], int | None]:
        """The keys of the runs, and the one to go on below if there may be more."""
        horizon = self._horizon(limit + 1) if "succeeded" in statuses else None
        floor, seqs = horizon or self._since, list[int]()
        # Successes first: they are the most, and so raise the floor furthest for the rest.
        wanted: Sequence[RunStatus | None] = sorted(set(statuses), key=lambda status: status != "succeeded")
        for status in wanted or [None]:
            seqs = heapq.nlargest(limit + 1, [*seqs, *self._newest(status, floor, limit + 1)])
            if len(seqs) > limit:
                floor = seqs[-1]
        return seqs[:limit], seqs[limit - 1] if len(seqs) > limit else horizon

    def _horizon(self, count: int) -> int | None:
        """Where to stop looking for successes, so as not to read through a flood of other outcomes."""
        many = self._ids if self._ids and len(self._ids) > count else None
        if many and self._glance(many, "succeeded", self._since, count) is not None:
            return None
        edges = []
        for status in set(get_args(RunStatus)) - {"succeeded"}:
            conditions = self._matching(status, self._since)
            edge = self._nth_of_all(_MOST_PASSED_OVER, conditions)
            if edge and self._ids is not None:
                edge = self._highest(nth_newest(_MOST_PASSED_OVER, *conditions), self._ids)
            edges += [edge] if edge else []
        return max(edges, default=None)

    def _matching(self, status: RunStatus | None, floor: int) -> Conditions:
        return [runs.c.seq >= floor, runs.c.seq < self._before, *(having(status) if status else ())]

    def _newest(self, status: RunStatus | None, floor: int, count: int) -> Sequence[int]:
        if self._ids is None:
            query = select(runs.c.seq).where(*self._matching(status, floor)).order_by(runs.c.seq.desc())
            return self._connection.scalars(query.limit(count)).all()
        if len(self._ids) > count:
            found = self._glance(self._ids, status, floor, count)
            if found is not None:
                return found
        return self._by_definition(self._ids, status, floor, count)

    def _glance(self, ids: set[str], status: RunStatus | None, floor: int, count: int) -> list[int] | None:
        """Someone who reaches much finds a page among everyone's latest runs. None if they do not."""
        indexed = self._matching(None if status == "succeeded" else status, floor)
        query = select(runs.c.seq, runs.c.definition_id, runs.c.status).where(*indexed)
        for size in (2 * count, _GLANCE):
            rows = self._connection.execute(query.order_by(runs.c.seq.desc()).limit(size)).all()
            found = [seq for seq, id, its in rows if id in ids and status in (None, its)]
            if len(found) >= count or len(rows) < size:
                return found[:count]
        return None

    def _by_definition(
        self, ids: set[str], status: RunStatus | None, floor: int, count: int
    ) -> Sequence[int]:
        """Narrows the definitions and raises the floor until few runs are left to sort."""
        for depth in sorted({1, min(_SHALLOW, count), count}):
            edges = select(nth_newest(depth, *self._matching(status, floor)), definitions.c.id)
            rows = self._connection.execute(edges.where(among(definitions.c.id, ids)))
            # Once this many definitions each have `depth` runs from a key on, the page lies above that key.
            enough = math.ceil(count / depth)
            leading = heapq.nlargest(enough, ((seq, id) for seq, id in rows if seq))
            if len(leading) == enough:
                floor = leading[-1][0]
            if depth == 1:
                ids = {id for _, id in leading}
        query = select(runs.c.seq).where(among(runs.c.definition_id, ids), *self._matching(status, floor))
        # Asked for the key's own order, a planner may walk the whole history in it.
        return self._connection.scalars(query.order_by((runs.c.seq + 0).desc()).limit(count)).all()

    def _nth_of_all(self, number: int, conditions: Conditions) -> int | None:
        query = select(runs.c.seq).where(*conditions).order_by(runs.c.seq.desc())
        seq: int | None = self._connection.scalar(query.offset(number - 1).limit(1))
        return seq

    def _highest(self, seq: ColumnElement[Any], ids: set[str]) -> int | None:
        found: int | None = self._connection.scalar(select(func.max(seq)).where(among(definitions.c.id, ids)))
        return found
