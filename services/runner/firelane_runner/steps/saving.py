"""Keeping a step's result on the current record: the found one in hand, or else the triggering one."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions.tables import TableField
from firelane_contracts.fields.records import Edit, Record
from firelane_contracts.fields.values import File
from firelane_contracts.seen import Seen
from firelane_platform.mail import Attachment
from firelane_runner import viewing
from firelane_runner.steps import records
from firelane_runner.steps.call import Call, StepFailed
from firelane_store.records import reading
from firelane_store.sight import Sight


async def check(call: Call, field: str, kinds: Collection[str] = ()) -> TableField:
    """The field, if a result can be saved to it. Call this before anything is sent."""
    record, _, definition = await _field(call, field, kinds)
    if record.locked:
        raise StepFailed(f"The record {record.id} is locked, so nothing can be saved to {field}")
    return definition


async def save(call: Call, field: str, value: Any, part: int | None = None, output: Any = None) -> Any:
    """Exactly once: as that part of the step or, without one, as its end. A File is added."""
    current = _current(call)

    async def perform(saving: Call) -> Any:
        edit = Edit(add={field: [value]}) if isinstance(value, File) else Edit({field: value})
        return await records.update(saving, records.by_id(current.table, current.id), edit, output)

    return await (perform(call) if part is None else call.walk.part(call, part, "save", perform))


async def newest_file(call: Call, field: str) -> Attachment:
    record, name, _ = await _field(call, field, ("attachment",))
    if not record.fields[name]:
        raise StepFailed(f"The record {record.id} has no file in {name}")
    file = record.fields[name][-1]
    return Attachment(file["filename"], file["content_type"], await call.tools.parts.blobs.get(file["id"]))


def _current(call: Call) -> Seen:
    current = viewing.in_hand(call.run) or viewing.triggering(call.run)
    if current is None:
        raise StepFailed("This step needs a record, and the run has none")
    return current


async def _field(call: Call, field: str, kinds: Collection[str]) -> tuple[Record, str, TableField]:
    current = _current(call)

    def read(connection: Connection) -> tuple[Record, str, TableField]:
        table = Sight(connection, call.run.plan.project).table(current.table)
        if (name := table.definition.named(field)) is None:
            raise StepFailed(f"{table.name}: {table.definition.lacks(field)}")
        definition = table.definition.fields[name]
        if kinds and definition.kind not in kinds:
            raise StepFailed(f"{name} is a {definition.kind} field, and this needs {' or '.join(kinds)}")
        if (record := reading.get_many(connection, table, [current.id]).get(current.id)) is None:
            raise StepFailed(f"The record {current.id} has been deleted")
        return record, name, definition

    with records.refusals():
        return await call.tools.store.read(read)
