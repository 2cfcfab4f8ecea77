"""Answers a prompt with a model, which may search the tables that the step names."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from firelane_contracts import jsontext
from firelane_contracts.definitions.ai import SAVED_KINDS, Ai
from firelane_contracts.definitions.tables import Table, TableField
from firelane_runner.agents import searching
from firelane_runner.agents.abilities import Ability, reached
from firelane_runner.agents.conversation import Conversation, Terms
from firelane_runner.steps import saving
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import reach
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.definitions import versions

_MOST_TURNS = 10
_MOST_TOKENS = 500_000
_WRAPPING = " \t\r\n\"'`*.“”"
_FORMS = {
    "number": "a number, such as 1234.50",
    "boolean": "true or false",
    "date": "a date, such as 2027-03-01",
}


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.ai
    assert step is not None
    field = await saving.check(call, step.save_to, SAVED_KINDS) if step.save_to else None
    abilities = [await call.tools.store.read(_search, call, step)] if step.tables else []
    terms = Terms(_form(field), step.model, step.max_answer_tokens, _MOST_TURNS, _MOST_TOKENS)
    conversation = Conversation(call, terms, abilities)
    output = await conversation.hold(lambda part: part.scope.text(step.prompt))
    if step.save_to and field:
        value = _value(call, step.save_to, field, output["answer"])
        if value:
            await saving.save(call, step.save_to, value, part=conversation.parts)
        output |= {"answer": value or output["answer"], "saved": bool(value)}
    return output


def _search(connection: Connection, call: Call, step: Ai) -> Ability[Any]:
    """Fails before the model is asked, since an answer without its data would be made up."""
    for name in step.tables:
        _as_saver(call, connection, name)
    return searching.ability(connection, call, step.tables, partial(_as_saver, call))


def _as_saver(call: Call, connection: Connection, name: str) -> StoredTable:
    plan, table = call.run.plan, reached(connection, call, Table, name)
    this = (versions.c.definition_id == plan.id) & (versions.c.version == plan.version)
    saver = connection.execute(select(versions.c.author).where(this)).scalar_one()
    if not reach.may_read(connection, saver, table.project):
        raise StepFailed(
            f"{saver}, who saved {plan.name!r}, may no longer read the table {name!r}."
            " Someone who may has to save a change to it."
        )
    return table


def _form(field: TableField | None) -> str:
    if field is None:
        return ""
    if field.choice:
        return f"Answer with exactly one of these, and nothing else: {jsontext.dumps(field.choice).decode()}"
    return f"Your answer is stored as it is. Give only {_FORMS.get(field.kind, f'the {field.kind}')}."


def _value(call: Call, name: str, field: TableField, answer: str) -> str | None:
    """What to write, or None with the reason in the log."""
    if not answer:
        call.log(f"{name} was not written, because the answer is empty.")
        return None
    if not field.choice:
        return answer if field.kind in ("text", "url") else answer.strip("\"'`*").removesuffix(".")
    option = field.options.get(answer.casefold()) or field.options.get(answer.strip(_WRAPPING).casefold())
    if option is None:
        said, options = jsontext.printable(answer, 100), jsontext.printable(", ".join(field.choice), 300)
        call.log(
            f"{name} was not written, because the answer {said!r} matches none of its options: {options}."
        )
    return option
