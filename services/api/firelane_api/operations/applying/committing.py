"""Carrying planned edits out."""

import time
from collections.abc import Callable, Iterator

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.errors import Unacceptable
from firelane_api.operations import activation, addresses, projects, quotas
from firelane_api.operations.applying import reshaping, snapshots
from firelane_api.operations.applying.edits import Edit, Edits
from firelane_api.operations.applying.reports import Applied, Change, Options
from firelane_api.operations.applying.rows import Rows
from firelane_api.operations.defined import take_turn
from firelane_contracts.checks import under
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem
from firelane_platform.database.sql import among
from firelane_platform.service import Parts
from firelane_store import audit, lifecycle
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.definitions import automations


class Outdated(Exception):
    """The definitions have changed since the snapshot that these edits were planned on."""


class Commit:
    def __init__(self, parts: Parts, caller: Caller, edits: Edits, options: Options) -> None:
        """Does all that needs no transaction. Raises Unacceptable."""
        self._parts = parts
        self._caller = caller
        self._edits = edits
        self._options = options
        self._rows = Rows(edits.all, caller, time.time())
        self._minted: dict[str, str] = {}
        self._states: dict[str, AutomationState] = {}
        plans = [(edit, edit.saved) for edit in edits.all if edit.kind == "automation"]
        self._plans = [(edit, plan) for edit, plan in plans if isinstance(plan, Plan)]
        self._pruned = [edit.id for edit, _ in plans if edit.action == "trashed"]
        changing = (edit.stored for edit, _ in plans if edit.stored and edit.action != "unchanged")
        self._decoded = {stored.content: Plan.decode(stored.content) for stored in changing}
        self._new = {edit.id: self._born(plan) for edit, plan in self._plans if edit.stored is None}

    def rehearse(self, connection: Connection) -> None:
        self._settle(connection, time.time(), lock=False)

    def write(self, connection: Connection) -> None:
        take_turn(connection)
        now, actor = time.time(), self._caller.name
        pruned = self._settle(connection, now, lock=True)
        projects.ensure(connection, self._caller, self._edits.project, now)
        self._rows.write(connection)
        reshaping.reshape(connection, self._caller, self._edits, now)
        lifecycle.save(connection, list(self._states.values()))
        lifecycle.move(connection, pruned, "trash", actor, now)
        if self._options.activate:
            detail = {"from": "draft", "to": "active"}
            names = (state.plan.name for state in self._new.values())
            audit.record(
                connection, actor, now, [audit.Change("activate", "automation", n, detail) for n in names]
            )

    def report(self, veil: Callable[[list[Problem]], list[Problem]]) -> Applied:
        warnings, now = list(self._edits.warnings), time.time()
        for edit, _ in self._plans:
            warnings += under(edit.place, activation.time_passed(self._states[edit.id], now))
        return {
            "changes": [self._change(edit) for edit in self._edits.all if self._is_seen(edit)],
            "warnings": list(map(str, veil(warnings))),
            "dry_run": self._options.dry_run,
        }

    def _is_seen(self, edit: Edit) -> bool:
        return edit.project == self._edits.project or self._caller.may_read(edit.project)

    def _born(self, plan: Plan) -> AutomationState:
        state = AutomationState(plan)
        state.endpoint = addresses.new_endpoint(self._parts.vault, state.trigger, self._edits.snapshot.rules)
        self._mint_if_needed(state)
        return state

    def _mint_if_needed(self, state: AutomationState) -> None:
        webhook, endpoint = state.trigger.webhook, state.endpoint
        if webhook and endpoint and webhook.mints_secret and endpoint.secret is None:
            secret = self._minted[state.plan.id] = addresses.new_secret()
            endpoint.secret = self._parts.vault.seal(secret)

    def _settle(self, connection: Connection, now: float, *, lock: bool) -> list[AutomationState]:
        """Work out each edited automation's state from its present one. Returns those to be trashed."""
        if snapshots.stamp(connection) != self._edits.snapshot.stamp:
            raise Outdated
        ids = [edit.id for edit, _ in self._plans if edit.stored] + self._pruned
        loaded = lifecycle.load(connection, among(automations.c.id, ids), lock=lock, decode=self._decode)
        present = {state.plan.id: state for state in loaded}
        errors: list[Problem] = []
        for edit, plan in self._plans:
            if edit.stored:
                state = present[edit.id]
                errors += under(edit.place, self._replan(state, plan, now))
            else:
                state = self._new[edit.id]
                errors += under(edit.place, self._start(state, now))
            self._states[edit.id] = state
        errors += self._over_quota(connection)
        if errors:
            raise Unacceptable(errors)
        return [present[id] for id in self._pruned]

    def _over_quota(self, connection: Connection) -> Iterator[Problem]:
        added = sum(state.trigger.kind == "schedule" for state in self._new.values())
        if why := quotas.exceeded(
            connection, self._edits.snapshot.rules, self._caller.id, added, self._pruned
        ):
            yield Problem(("automations",), why)

    def _decode(self, content: bytes) -> Plan:
        """A dry run holds no lock, so another apply can slip in after its stamp was checked."""
        if content not in self._decoded:
            raise Outdated
        return self._decoded[content]

    def _start(self, state: AutomationState, now: float) -> Iterator[Problem]:
        if self._options.activate:
            yield from activation.senders_missing(state)
            yield from activation.time_passed(state, now)
            state.enter("active", now)

    def _replan(self, state: AutomationState, plan: Plan, now: float) -> Iterator[Problem]:
        state.replan(plan, now)
        self._minted.pop(plan.id, None)
        if state.endpoint and state.trigger.webhook and state.trigger.webhook.signature == "none":
            state.endpoint.secret = state.endpoint.old_secret = state.endpoint.old_secret_until = None
        self._mint_if_needed(state)
        if state.endpoint and state.endpoint.open:
            yield from activation.limits_missing(state)
        if state.status == "active":
            yield from activation.senders_missing(state)

    def _change(self, edit: Edit) -> Change:
        status, trigger, endpoint = None, "", None
        if state := self._states.get(edit.id):
            status, trigger, endpoint = state.status, state.trigger.kind, state.endpoint
        elif edit.stored and edit.kind == "automation":
            status = "trashed" if edit.action == "trashed" else edit.stored.status
            trigger, endpoint = edit.stored.trigger or "", edit.stored.endpoint
        if edit.project != self._edits.project and not self._caller.may_edit(edit.project):
            endpoint = None
        # What a dry run minted is thrown away.
        dry_run = self._options.dry_run
        return {
            "kind": edit.kind,
            "name": edit.name,
            "action": edit.action,
            "version": edit.version,
            "diff": edit.diff,
            "status": status,
            **addresses.shown(self._parts, trigger, None if dry_run and not edit.stored else endpoint),
            "webhook_secret": None if dry_run else self._minted.get(edit.id),
        }
