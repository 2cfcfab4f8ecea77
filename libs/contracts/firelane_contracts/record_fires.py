"""Which fire, if any, a record gives an automation. Real changes and rehearsals both go through here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from firelane_contracts import ids, jsontext, seen
from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.tables import Table
from firelane_contracts.events import Body, Fire, Refusal
from firelane_contracts.fields.records import Change, Record
from firelane_contracts.fields.views import View, look_up
from firelane_contracts.plans import Plan
from firelane_contracts.roots import FireRoots
from firelane_contracts.seen import Tables
from firelane_contracts.statuses import AutomationStatus
from firelane_contracts.tokens import Scope

Views = Callable[[Sequence[Record]], list[View]]
"""Gives each record's view, reaching as far as the plan wants."""

_UNREAD = Body()


@dataclass(frozen=True)
class RecordRule:
    """One version of an automation whose trigger brings a record of `table`."""

    plan: Plan
    table: Table
    tables: Tables
    """The linked tables that its project can reach."""
    status: AutomationStatus = "active"

    def fires(self, changes: Sequence[Change], views: Views) -> Iterator[tuple[Change, Fire]]:
        """A fire with a `refusal` is one whose conditions do not hold."""
        for change, view, holds in self.judged(changes, views):
            fire = self.of_change(change)
            yield change, self.carrying(fire, view, None if holds else self.failure(fire, view))

    def unjudged(self, changes: Sequence[Change], views: Views, lack: str) -> Iterator[tuple[Change, Fire]]:
        """For a plan that reads a field which is gone: a skipped fire for each change, fit to be rerun."""
        heard = [change for change in changes if self._hears(change)]
        refusal = Refusal(
            status="skipped", reason="no_record", detail=f"{lack}, which `when` or a key reads."
        )
        for change, view in zip(heard, views([change.record for change in heard]), strict=True):
            fire = self.carrying(self.of_change(change), view)
            yield change, fire.model_copy(update={"passed": None, "refusal": refusal})

    def judged(self, changes: Sequence[Change], views: Views) -> Iterator[tuple[Change, View, bool]]:
        """The changes that give a fire, each with its record and whether `when` holds for that."""
        heard = [change for change in changes if self._hears(change)]
        entering = self._on == "matches"
        earlier = [change for change in heard if entering and change.before]
        befores = views([change.before for change in earlier if change.before])
        before = {change.seq: view for change, view in zip(earlier, befores, strict=True)}
        for change, view in zip(heard, views([change.record for change in heard]), strict=True):
            fire = self.of_change(change) if self._reads_the_fire else None
            holds = self.holds(fire, view)
            if not entering or (holds and not (change.before and self.holds(fire, before[change.seq]))):
                yield change, view, holds

    def fire(self, id: str, at: float, origin: dict[str, Any] | None = None, **details: Any) -> Fire:
        """One that is yet to be given its record."""
        plan = self.plan
        assert plan.trigger is not None
        return Fire(
            id=id,
            definition=plan.id,
            definition_version=plan.version,
            name=plan.name,
            status=self.status,
            trigger=plan.trigger.kind,
            at=at,
            origin={"table": plan.record_table, **(origin or {})},
            body=_UNREAD,
            **details,
        )

    def failure(self, fire: Fire, view: View) -> str | None:
        """Why `when` does not hold for `view`, as of the fire's time."""
        return self._when.failure(self._scope(fire, view)) if self._when else None

    def holds(self, fire: Fire | None, view: View) -> bool:
        """As `failure`. It needs no fire if `when` reads nothing but the record."""
        return self._when is None or self._when.holds(self._scope(fire, view))

    def _scope(self, fire: Fire | None, view: View) -> Scope:
        if fire is None or not self._reads_the_fire:
            return Scope(lambda path: look_up(view, path[1:]))
        roots = FireRoots(fire, b"", self.plan.trigger, self.plan.inputs, view)
        roots.project, roots.now = self.plan.project, fire.at
        return Scope(roots)

    def carrying(self, fire: Fire, view: View, failure: str | None = None) -> Fire:
        """`fire` with as much of the record as may be stored."""
        kept, withheld = seen.storable(view, self.table, self.plan.wants["record"], self.tables)
        origin = {**(fire.origin or {}), "record": view["id"]}
        if withheld:
            origin["withheld"] = "\n".join(sorted(withheld))
        changes: dict[str, Any] = {"body": Body.inline(jsontext.dumps(kept)), "origin": origin}
        if blobs := [file["id"] for name in self._attachments for file in kept["fields"].get(name, ())]:
            changes["blobs"] = blobs
        if failure is None:
            return fire.model_copy(update={**changes, "passed": True})
        # The sentence quotes values.
        detail = failure if not withheld or failure == self.failure(fire, kept) else seen.UNSAID
        refusal = Refusal(status="skipped", reason="condition", detail=detail)
        return fire.model_copy(update={**changes, "refusal": refusal})

    def _hears(self, change: Change) -> bool:
        if self._on == "matches":
            return change.after is not None
        return change.kind == self._on and (
            self._fields is None or not self._fields.isdisjoint(change.changed)
        )

    def of_change(self, change: Change, passed: bool | None = None) -> Fire:
        author = change.author
        origin = {"change": self._on, "author": author.name}
        if change.kind == "updated":
            origin["changed"] = ", ".join(change.changed)
        id = ids.derived(self.plan.id, "change", change.seq)
        depth = author.depth or None
        return self.fire(id, change.at, origin, depth=depth, traceparent=author.traceparent, passed=passed)

    @cached_property
    def _when(self) -> Condition | None:
        assert self.plan.automation is not None
        return self.plan.automation.when

    @cached_property
    def _reads_the_fire(self) -> bool:
        return bool(self._when and any(path[0] != "record" for path in self._when.paths()))

    @cached_property
    def _on(self) -> str:
        assert self.plan.trigger is not None and self.plan.trigger.record is not None
        return self.plan.trigger.record.on

    @cached_property
    def _fields(self) -> set[str | None] | None:
        assert self.plan.trigger is not None and self.plan.trigger.record is not None
        return set(map(self.table.named, self.plan.trigger.record.fields)) or None

    @cached_property
    def _attachments(self) -> list[str]:
        return [name for name, field in self.table.fields.items() if field.kind == "attachment"]
