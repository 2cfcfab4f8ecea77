"""Changing an automation: its status, schedule cursor and catalog entry always change together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, select, update

from firelane_contracts import statuses
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.entries import AutomationEntry, Endpoint, key_of
from firelane_contracts.plans import Plan
from firelane_contracts.statuses import LISTENING, PAUSED, Action, AutomationStatus
from firelane_platform.database.bulk import inserts, overwrite
from firelane_platform.database.sql import among
from firelane_store import audit, catalog
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import automations, definitions, versions
from firelane_store.schema.runs import failing
from firelane_store.schema.triggers import watching

_SAVE = overwrite(automations)
_WATCH = inserts(watching)


@dataclass(slots=True)
class AutomationState:
    plan: Plan
    status: AutomationStatus = "draft"
    held: bool = False
    listening_since: float | None = None
    active_since: float | None = None
    endpoint: Endpoint | None = None
    next_slot: float | None = None

    @property
    def trigger(self) -> Trigger:
        assert self.plan.automation is not None
        return self.plan.automation.trigger

    @property
    def listens_to(self) -> set[str]:
        """The tables whose changes or rebuilds fire it now."""
        return set(self.trigger.watched) if self.status in LISTENING else set()

    def enter(self, status: AutomationStatus, now: float) -> None:
        before, self.status = self.status, status
        if status not in LISTENING:
            self.listening_since = None
        elif before not in LISTENING:
            self.listening_since = now
        # Only a return to work lifts the hold: archiving a paused automation must not release its backlog.
        if status == "active":
            self.held, self.active_since = False, now
        elif status in (*PAUSED, "trashed", "cancelled"):
            self.held = True
        self._aim(now)

    def replan(self, plan: Plan, now: float) -> None:
        before, self.plan = self.trigger, plan
        if before.source != self.trigger.source and self.status in LISTENING:
            self.listening_since = self.active_since = now
        old, new = before.schedule, self.trigger.schedule
        if old and new and any(getattr(old, key) != getattr(new, key) for key in _TIMING):
            self._aim(now)

    def _aim(self, now: float) -> None:
        """Point the cursor at the first slot from now on, so that no back slot runs."""
        schedule = self.trigger.schedule
        if schedule is None or self.status != "active":
            self.next_slot = None
        else:
            # A one-shot whose time has passed goes to the scheduler too, which records it as missed.
            self.next_slot = schedule.calendar.after(0 if schedule.at else now)

    def entry(self) -> AutomationEntry:
        plan = self.plan
        return AutomationEntry(
            key=key_of("automation", plan.id),
            id=plan.id,
            name=plan.name,
            project=plan.project,
            definition_version=plan.version,
            status=self.status,
            held=self.held,
            listening_since=self.listening_since,
            active_since=self.active_since,
            trigger=self.trigger,
            target_id=plan.target_id,
            order=plan.order,
            inputs=plan.inputs if plan.order and "inputs" in plan.order[1] else {},
            endpoint=self.endpoint,
        )

    def row(self) -> dict[str, object]:
        schedule, slot = self.trigger.schedule, self.next_slot
        return {
            "id": self.plan.id,
            "status": self.status,
            "trigger": self.trigger.kind,
            "workflow_id": self.plan.workflow_id,
            "held": self.held,
            "listening_since": self.listening_since,
            "active_since": self.active_since,
            "endpoint": self.endpoint.model_dump_json().encode() if self.endpoint else None,
            "next_slot": slot,
            "due_at": schedule.due(self.plan.id, slot) if schedule and slot is not None else None,
        }


_TIMING = ("cron", "preset", "every", "at", "timezone")


def load(
    connection: Connection,
    which: ColumnElement[bool],
    *,
    lock: bool = True,
    decode: Callable[[bytes], Plan] = Plan.decode,
) -> list[AutomationState]:
    """The automations that `which` selects from `automations` and `definitions`, locked unless only read.

    A caller that loads thousands can decode their plans beforehand, and look them up through `decode`.
    """
    both = automations.join(definitions, definitions.c.id == automations.c.id)
    if lock:
        # Locked first and read after: a read that waited for the lock would join the version before.
        locking = select(automations.c.id).select_from(both).where(which).order_by(automations.c.id)
        which = among(automations.c.id, connection.scalars(locking.with_for_update(of=automations)).all())
    query = select(automations, versions.c.content).select_from(both.join(versions, CURRENT)).where(which)
    return [
        AutomationState(
            decode(row.content),
            row.status,
            row.held,
            row.listening_since,
            row.active_since,
            Endpoint.model_validate_json(row.endpoint) if row.endpoint else None,
            row.next_slot,
        )
        for row in connection.execute(query)
    ]


def save(connection: Connection, states: Sequence[AutomationState]) -> None:
    """Store new or locked automations, and tell every service."""
    _SAVE(connection, [state.row() for state in states])
    _watch(connection, [state for state in states if state.trigger.watched])
    catalog.publish(connection, [state.entry() for state in states])


def _watch(connection: Connection, states: Sequence[AutomationState]) -> None:
    if states:
        theirs = among(watching.c.automation_id, [state.plan.id for state in states])
        connection.execute(delete(watching).where(theirs))
    rows = [
        {"table_name": table, "trigger": state.trigger.kind, "automation_id": state.plan.id}
        for state in states
        for table in state.listens_to
    ]
    _WATCH(connection, rows)


def move(
    connection: Connection, states: Sequence[AutomationState], action: Action, actor: str, now: float
) -> list[AutomationState]:
    """Apply `action` to each locked automation that it changes, and return those."""
    changed, changes = [], []
    for state in states:
        status = statuses.moved(state.status, action)
        if status is not None and status != state.status:
            changes.append(
                audit.Change(action, "automation", state.plan.name, {"from": state.status, "to": status})
            )
            state.enter(status, now)
            changed.append(state)
    ids = [state.plan.id for state in changed]
    if action in ("trash", "restore"):
        trashed_at = now if action == "trash" else None
        connection.execute(
            update(definitions).where(among(definitions.c.id, ids)).values(trashed_at=trashed_at)
        )
    if action in ("activate", "resume"):
        connection.execute(update(failing).where(among(failing.c.definition_id, ids)).values(strikes=0))
    save(connection, changed)
    audit.record(connection, actor, now, changes)
    return changed
