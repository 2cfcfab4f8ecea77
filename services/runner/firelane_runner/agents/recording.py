"""The tools that read notes and tables, and change records."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions.agents import Agent, Note
from firelane_contracts.fields.records import Edit
from firelane_contracts.model import Model
from firelane_runner.agents import searching
from firelane_runner.agents.abilities import Ability, must_be_approved, must_have, reached, within_reach
from firelane_runner.steps import records
from firelane_runner.steps.call import Call


class ReadNote(Model):
    """Read one of these notes:"""

    note: str


class Create(Model):
    """Add a record to one of these tables:"""

    table: str
    fields: dict[str, Any]


class Update(Model):
    """Change the given fields of a record in one of these tables:"""

    table: str
    id: str
    fields: dict[str, Any]


def abilities(connection: Connection, call: Call, agent: Agent) -> Iterator[Ability[Any]]:
    notes = within_reach(connection, call, Note, agent.notes)
    yield Ability(
        "read_note", ReadNote, partial(_read, agent), {n: one.description for n, one in notes.items()}
    )
    yield (find := searching.ability(connection, call, agent.tables))
    for action, arguments in (("create_record", Create), ("update_record", Update)):
        tables = {name: outline for name, outline in find.choices.items() if agent.approves(action, name)}
        yield Ability[Any](action, arguments, partial(_write, agent, action), tables)


async def _read(agent: Agent, part: Call, wanted: ReadNote) -> str:
    must_have(agent.notes, "note", wanted.note)
    return (await part.tools.store.read(reached, part, Note, wanted.note)).definition.text


async def _write(agent: Agent, action: str, part: Call, wanted: Create | Update) -> Any:
    must_have(agent.tables, "table", wanted.table)
    must_be_approved(agent, action, wanted.table)
    if isinstance(wanted, Update):
        return await records.update(part, records.by_id(wanted.table, wanted.id), Edit(wanted.fields))
    return await records.create(part, wanted.table, wanted.fields)
