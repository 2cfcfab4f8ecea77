"""Automations and workflows outside an apply that no longer fit a table which it changes."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import defined
from firelane_api.operations.applying.edits import Edit, Edits
from firelane_api.operations.applying.fitting import Site, records
from firelane_contracts.model import Kind, Model
from firelane_contracts.problems import Problem
from firelane_store.schema.definitions import definitions

_RUNNING = defined.WITH_CONTENT.where(
    definitions.c.kind.in_(("automation", "workflow")), definitions.c.trashed_at.is_(None)
).order_by(definitions.c.name)


async def left_behind(context: Context, caller: Caller, edits: Edits, table: Edit) -> list[Problem]:
    """What applying each of them would be refused for after the change, and would not be before it."""
    query = _RUNNING.where(caller.readable(definitions.c.project))
    rows = await context.store.read(lambda connection: connection.execute(query).all())
    return await asyncio.to_thread(list, _misfits(context, edits, table, rows))


def _misfits(
    context: Context, edits: Edits, table: Edit, rows: Sequence[Row[*tuple[Any, ...]]]
) -> Iterator[Problem]:
    def before(kind: Kind, name: str) -> Model | None:
        stored = edits.snapshot.stored.get((kind, name))
        return stored.definition if stored else None

    def after(kind: Kind, name: str) -> Model | None:
        return table.saved if (kind, name) == (table.kind, table.name) else before(kind, name)

    edited = {edit.id for edit in edits.all if edit.action != "unchanged"}
    for row in (row for row in rows if row.id not in edited):
        definition, settings = defined.model(row.kind, row.content), context.parts.settings
        old, new = (
            {
                problem.path: problem
                for problem in records.problems(
                    Site(row.name, row.project, definition, find, settings, edits.snapshot)
                )
            }
            for find in (before, after)
        )
        # What is said of the table itself also goes to its maintainers, who may not see the other project.
        seen = edits.snapshot.reaches(table.project, row.project)
        place = table.place if seen else (*table.place, "fields")
        for problem in (problem for path, problem in new.items() if path not in old):
            yield Problem(place, f"the {row.kind} {row.name!r} no longer fits it: {problem}")
