"""Writing to tables on a run's behalf, for steps and for an agent's tools. Values are taken as they are."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Author, Edit, Record, Refusal, Values, page_of
from firelane_contracts.fields.values import File, Names, recorded_name
from firelane_platform import tracing
from firelane_runner.steps.call import Call, StepFailed
from firelane_store.records import writing
from firelane_store.resources import Resource
from firelane_store.sight import Sight

Choose = Callable[[Connection, Sight], tuple[Resource[Table], Sequence[str]]]
"""Picks the records to change, inside the transaction that changes them."""


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise StepFailed(str(refusal)) from None


async def create(call: Call, table: str, fields: Values) -> Any:
    """Finishes `call`, with the record as its output."""
    values, by = _without_secrets(call, fields), author(call)

    def work(connection: Connection) -> dict[str, Any]:
        stored = Sight(connection, call.run.plan.project).table(table)
        [record] = writing.create(connection, stored, [values], by)
        return _output(call, stored, record, values)

    return await _commit(call, work)


async def update(call: Call, choose: Choose, edit: Edit, output: Any = None) -> Any:
    """Finishes `call`. Its output is `output`, or else `count`, `ids` and the first record."""
    safe, by = edit._replace(set=_without_secrets(call, edit.set)), author(call)

    def work(connection: Connection) -> Any:
        writing.take_turn(connection)
        table, ids = choose(connection, Sight(connection, call.run.plan.project))
        records = writing.update(connection, table, dict.fromkeys(ids, safe), by)
        named = {**edit.set, **edit.increase, **edit.decrease}
        first = _output(call, table, records[0], named) if records else {}
        return {**first, "count": len(records), "ids": list(ids)} if output is None else output

    return await _commit(call, work)


def by_id(table: str, *ids: str) -> Choose:
    return lambda _, sight: (sight.table(table), ids)


def author(call: Call) -> Author:
    fire = call.run.fire
    traceparent = tracing.spans.traceparent() if tracing.on else fire.traceparent
    return Author.automation(call.run.plan.name, (fire.depth or 0) + 1, fire.id, traceparent)


async def _commit(call: Call, work: Callable[[Connection], Any]) -> Any:
    async with call.tools.record_writes.take(call.run.plan.id):
        with refusals():
            return await call.walk.commit(call, work)


def _without_secrets(call: Call, values: Values) -> Values:
    masked = {
        name: value if isinstance(value, Names | File) else call.run.masked(value)
        for name, value in values.items()
    }
    if masked != values:
        call.log("A secret in the values was replaced by a mask.")
    return masked


def _output(call: Call, table: Resource[Table], record: Record, written: Values) -> dict[str, Any]:
    """With the fields that were written, less those kept out of history."""
    definition = table.definition
    names = [name for name in map(definition.named, written) if name and definition.fields[name].history]
    return {
        "id": record.id,
        "name": recorded_name(definition, record.id, record.name),
        "url": call.tools.public_url + page_of(table.name, record.id),
        "fields": {name: record.fields[name] for name in names},
    }
