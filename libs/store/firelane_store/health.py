"""Streaks of failures. They are counted where runs end, so every reader sees them in one order."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, select

from firelane_contracts import ids, topics
from firelane_contracts.events import Notice, Outcome
from firelane_contracts.statuses import FAILED
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among, lock
from firelane_store import audit, lifecycle, outbox
from firelane_store.schema.definitions import automations
from firelane_store.schema.runs import failing

_FAILING = select(failing).where(among(failing.c.definition_id, "ids"))
_SAVE = overwrite(failing)


def count(
    connection: Connection, outcomes: list[Outcome], pause_after: Mapping[str, int], now: float
) -> None:
    """Fill in each outcome's incident and streak, and pause automations that reached `pause_after`."""
    counted = [outcome for outcome in outcomes if outcome.status == "succeeded" or outcome.status in FAILED]
    if not counted:
        return
    touched = {outcome.definition for outcome in counted if outcome.status != "succeeded"}
    touched |= set(connection.scalars(_FAILING, {"ids": {outcome.definition for outcome in counted}}))
    if not touched:
        return
    lock(connection, "health", touched)
    streaks = {row.definition_id: row._asdict() for row in connection.execute(_FAILING, {"ids": touched})}
    for outcome in counted:
        if outcome.definition in touched:
            _advance(streaks, outcome)
    struck = {id: row for id, row in streaks.items() if 0 < pause_after.get(id, 0) <= row["strikes"]}
    if struck:
        _pause(connection, struck, now)
    connection.execute(delete(failing).where(among(failing.c.definition_id, touched - streaks.keys())))
    _SAVE(connection, list(streaks.values()))


def _advance(streaks: dict[str, dict[str, Any]], outcome: Outcome) -> None:
    if outcome.status == "succeeded":
        if ended := streaks.pop(outcome.definition, None):
            outcome.incident = ended["incident"]
        return
    start = {"definition_id": outcome.definition, "incident": outcome.run, "since": outcome.at}
    row = streaks.setdefault(outcome.definition, {**start, "streak": 0, "strikes": 0})
    row["streak"] += 1
    row["strikes"] += 1
    outcome.incident, outcome.streak = row["incident"], row["streak"]


def _pause(connection: Connection, struck: dict[str, dict[str, Any]], now: float) -> None:
    states = lifecycle.load(connection, among(automations.c.id, struck) & (automations.c.status == "active"))
    for state in lifecycle.move(connection, states, "auto_pause", audit.FIRELANE, now):
        row = struck[state.plan.id]
        notice = Notice(
            id=ids.derived(row["incident"], "auto_paused", row["streak"]),
            kind="auto_paused",
            definition=state.plan.id,
            at=now,
            detail=f"Paused after {row['strikes']} failures in a row.",
        )
        outbox.send(connection, topics.RUNS, notice)
