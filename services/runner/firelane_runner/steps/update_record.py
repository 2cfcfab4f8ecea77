"""Sets, increases and decreases fields. It commits with the step's checkpoint, so it counts exactly once."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from firelane_contracts import rendering
from firelane_contracts.definitions.records import MOST_RECORDS, UpdateRecord
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Refusal
from firelane_contracts.tokens import MISSING
from firelane_runner import viewing
from firelane_runner.steps import records
from firelane_runner.steps.call import Call, StepFailed
from firelane_store.records import reading
from firelane_store.resources import Resource
from firelane_store.sight import Sight


async def perform(call: Call) -> Any:
    step = call.step.update_record
    assert step is not None
    call.hides_secrets = True
    edit = rendering.edit(step, call.scope)
    choose = _all_found(call, step) if step.target == "found" else _one(call, step)
    return await records.update(call, choose, edit)


def _one(call: Call, step: UpdateRecord) -> records.Choose:
    in_hand = None if step.target == "record" else viewing.in_hand(call.run)
    record = in_hand or (None if step.target == "item" else viewing.triggering(call.run))
    if record is None:
        raise StepFailed("This run has no record to update")
    if not (link := step.link):
        return records.by_id(record.table, record.id)
    # As the run sees it, so that an amount goes to the record that it came with, also after a deletion.
    linked = record.at(("fields", link, "ids"))

    def choose(_: Connection, sight: Sight) -> tuple[Resource[Table], Sequence[str]]:
        other = _behind(sight, record.table, link)[1]
        if linked is MISSING or not linked:
            raise Refusal(f"The record links to nothing in {link}")
        return other, linked

    return choose


def _all_found(call: Call, step: UpdateRecord) -> records.Choose:
    found = call.result("found")

    def choose(connection: Connection, sight: Sight) -> tuple[Resource[Table], Sequence[str]]:
        table = sight.table(found["table"])
        present = reading.get_many(connection, table, found["ids"])
        if not step.link:
            return table, list(present)
        name, other = _behind(sight, table.name, step.link)
        linked = list(dict.fromkeys(id for one in present.values() for id in one.fields[name]))
        if len(linked) > MOST_RECORDS:
            raise Refusal(
                f"The found records link to {len(linked):,}, and one step changes at most {MOST_RECORDS:,}:"
                " use for_each"
            )
        return other, linked

    return choose


def _behind(sight: Sight, table: str, link: str) -> tuple[str, Resource[Table]]:
    """The link field's own name, and the table that it leads to."""
    definition = sight.table(table).definition
    name = definition.named(link)
    if name is None or (other := definition.fields[name].link) is None:
        raise Refusal(f"The table {table} no longer has a link field {link}")
    return name, sight.table(other)
