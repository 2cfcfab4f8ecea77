"""The organization's rules."""

import time
from typing import Any

from sqlalchemy import Connection, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Unacceptable
from firelane_api.operations.defined import take_turn
from firelane_api.operations.differences import differences
from firelane_api.operations.forms import parsed
from firelane_contracts import checks, jsontext
from firelane_contracts.entries import Endpoint, RulesEntry
from firelane_contracts.rules import Rules
from firelane_platform.database.bulk import overwrite
from firelane_store import audit, catalog
from firelane_store.schema.definitions import automations
from firelane_store.schema.organization import rules

_SAVE = overwrite(rules)
_VALUE = select(rules.c.value)


class OpenTriggers(TypedDict):
    count: int
    automations: list[str]


def load(connection: Connection) -> Rules:
    return Rules.model_validate_json(connection.execute(_VALUE).scalar_one(), extra="ignore")


def save(connection: Connection, new: Rules) -> None:
    _SAVE(connection, [{"id": 1, "value": jsontext.dumps(new.written())}])
    catalog.publish(connection, [RulesEntry(rules=new)])


async def read(context: Context, caller: Caller) -> Rules:
    """Only an admin sees where alerts go."""
    found = await context.store.read(load)
    return found if caller.is_admin else found.model_copy(update={"alerts": Rules().alerts})


async def open_triggers(context: Context, caller: Caller) -> OpenTriggers:
    """The email triggers that have been opened to any sender, whether or not the switch is on."""
    await context.refresh()
    names = sorted(
        entry.name
        for entry in context.catalog.automations.values()
        if entry.endpoint
        and entry.endpoint.open
        and entry.status != "trashed"
        and caller.may_read(entry.project)
    )
    return {"count": len(names), "automations": names}


async def patch(context: Context, caller: Caller, changes: Any) -> Rules:
    """`changes` is a JSON merge patch, in which null returns a rule to its default."""
    caller.must_be_admin("change the settings")
    if problems := list(checks.unstorable(changes)):
        raise Unacceptable(problems)
    return await context.change(_patch, caller, changes)


def _patch(connection: Connection, caller: Caller, changes: Any) -> Rules:
    take_turn(connection)
    connection.execute(_VALUE.with_for_update())
    before = load(connection)
    after = parsed(Rules, _merged(before.written(), changes))
    if after.open_email_triggers and not before.open_email_triggers and _any_open(connection):
        caller.must_be_in_person("switch on open_email_triggers while that would reopen a trigger")
    if after.written() != before.written():
        save(connection, after)
    if diff := differences(before.model_dump(mode="json"), after.model_dump(mode="json")):
        change = audit.Change("update", "settings", "settings", {"diff": diff})
        audit.record(connection, caller.name, time.time(), [change])
    return after


def _any_open(connection: Connection) -> bool:
    endpoints = connection.scalars(select(automations.c.endpoint).where(automations.c.trigger == "email"))
    return any(Endpoint.model_validate_json(one).open for one in endpoints.all() if one)


def _merged(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    kept = target if isinstance(target, dict) else {}
    merged = kept | {key: _merged(kept.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
