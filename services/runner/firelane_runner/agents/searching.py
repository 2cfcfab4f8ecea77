"""The tool that reads tables. Its results go into history, so it hides the fields kept out of that."""

from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema
from sqlalchemy import Connection

from firelane_contracts import seen
from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Record
from firelane_contracts.fields.values import EXACT
from firelane_contracts.model import Model
from firelane_runner.agents.abilities import Ability, given, must_have, reached, within_reach
from firelane_runner.steps.call import Call, StepFailed
from firelane_store.records import reading, viewing
from firelane_store.records.shapes import StoredTable

Opener = Callable[[Connection, str], StoredTable]
"""Gives a table by name, or raises StepFailed."""


class Test(Model):
    field: str
    """A field's name, or `id`. A link or people field holds a list of ids."""
    operator: Literal[
        "equals", "not_equals", "contains", "not_contains", "greater_than", "less_than", "at_least", "at_most"
    ] = "equals"
    value: Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]


class Find(Model):
    """Find records, newest first. Also gives how many match in all. The tables and their fields:"""

    table: str
    where: list[Test] = Field([], max_length=10)
    """All must hold."""
    total: str | None = None
    """A number field to add up over all that match."""
    limit: int = Field(20, ge=0, le=100)
    offset: int = Field(0, ge=0)


def ability(
    connection: Connection, call: Call, tables: Collection[str], opener: Opener | None = None
) -> Ability[Find]:
    def open_declared(connection: Connection, name: str) -> StoredTable:
        must_have(tables, "table", name)
        return opener(connection, name) if opener else reached(connection, call, Table, name)

    choices = {name: outline(table) for name, table in within_reach(connection, call, Table, tables).items()}
    return Ability("find_records", Find, partial(_find, open_declared), choices)


def outline(table: Table) -> dict[str, Any]:
    fields = {
        name: field.choice or (f"ids of records in {field.link}" if field.link else field.kind)
        for name, field in table.fields.items()
    }
    return {"description": table.description, "fields": fields} if table.description else {"fields": fields}


async def _find(open_table: Opener, part: Call, wanted: Find) -> dict[str, Any]:
    read = part.tools.store.read
    table = await read(open_table, wanted.table)
    matches, summed = _test(table.definition, wanted.where), _summed(table.definition, wanted.total)

    def page(connection: Connection, after: str | None) -> tuple[list[Record], str | None]:
        records = reading.scan(connection, table, after, backwards=True)
        return list(filter(matches, records)), records[-1].id if len(records) == reading.PAGE else None

    shown: list[Record] = []
    count, total, after = 0, EXACT.create_decimal(0), None
    while True:
        async with part.tools.table_scans.take(table.name):
            found, after = await read(page, after)
        shown += found[max(wanted.offset - count, 0) :][: wanted.limit - len(shown)]
        count += len(found)
        for record in found if summed else ():
            total = EXACT.add(total, record.fields[summed or ""] or 0)
        if after is None:
            break
    views = await read(_views, open_table, table, shown)
    return {"count": count, **({"total": total} if summed else {}), "records": views}


def _views(connection: Connection, open_table: Opener, table: StoredTable, records: list[Record]) -> Any:
    @cache
    def readable(name: str) -> Table | None:
        try:
            return open_table(connection, name).definition
        except StepFailed:
            return None

    views = viewing.views(connection, table, records, lambda other: bool(readable(other.name)), reach=0)
    return [seen.storable(view, table.definition, {}, readable)[0] for view in views]


def _test(table: Table, tests: list[Test]) -> Callable[[Record], bool]:
    names = [
        None if test.field == "id" and not table.named("id") else _named(table, test.field) for test in tests
    ]
    values = [test.value for test in tests]
    condition = Condition.model_validate(
        [
            {"field": f"inputs.has.{n}", test.operator: f"{{{{inputs.wanted.{n}}}}}"}
            for n, test in enumerate(tests)
        ]
    )

    def matches(record: Record) -> bool:
        has = [record.fields[name] if name else record.id for name in names]
        return condition.failure(given(has=has, wanted=values)) is None

    return matches


def _summed(table: Table, typed: str | None) -> str | None:
    name = _named(table, typed) if typed else None
    if name and table.fields[name].kind != "number":
        raise StepFailed(f"Only a number field can be added up, and {name!r} is not one")
    return name


def _named(table: Table, typed: str) -> str:
    if (name := table.named(typed)) is None:
        raise StepFailed(table.lacks(typed))
    if not table.fields[name].history:
        raise StepFailed(f"{name} is kept out of history, and so cannot be read by a model")
    return name
