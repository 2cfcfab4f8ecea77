"""The organization's limit on the schedules of one person."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from firelane_contracts.rules import Rules
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import automations, definitions

_SCHEDULES = (
    select(func.count())
    .select_from(definitions.join(automations, automations.c.id == definitions.c.id))
    .where(automations.c.trigger == "schedule", definitions.c.trashed_at.is_(None))
)


def exceeded(
    connection: Connection, rules: Rules, owner: str, added: int, leaving: Sequence[str] = ()
) -> str | None:
    """Why the owner cannot have that many more, once the automations in `leaving` are in the trash."""
    most = rules.schedules_per_person
    if most is None or added <= 0:
        return None
    staying = _SCHEDULES.where(definitions.c.owner == owner, ~among(definitions.c.id, list(leaving)))
    total = added + connection.execute(staying).scalar_one()
    return f"that would make {total} schedules, and one person may have {most}" if total > most else None
