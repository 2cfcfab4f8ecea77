"""Which fire, if any, a record gives an automation. Real changes and rehearsals both go through here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from firelane_contracts import ids, jsontext, seen
from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.tables import Table
from firelane_contracts.events import Body, Fire, Refusal
from firelane_contracts.fields.records import Change
from firelane_contracts.fields.views import View, Viewer, look_up
from firelane_contracts.plans import Plan
from firelane_contracts.recalling import Recall
from firelane_contracts.roots import FireRoots
from firelane_contracts.seen import Tables
from firelane_contracts.statuses import AutomationStatus
from firelane_contracts.templates import Path
from firelane_contracts.tokens import Scope

Find = Callable[[Path], Any]

_UNREAD = Body()


@dataclass(frozen=True)
class RecordRule:
    """One version of an automation whose trigger brings a record of `table`."""

    plan: Plan
    table: Table
    tables: Tables
    """The linked tables that its project can reach."""
    status: AutomationStatus = "active"
    _stand_ins: dict[int, Fire] = field(default_factory=dict, init=False)
    """By depth."""

    def fires(self, changes: Iterable[Change], viewer: Viewer) -> Iterator[tuple[Change, Fire]]:
        """A fire with a `refusal` is one whose conditions do not hold."""
        for change, view, holds in self.judged(changes, viewer):
            fire = self._of_change(change)
            yield change, self.carrying(fire, view, None if holds else self.failure(fire, view))

    def unjudged(self, changes: Iterable[Change], viewer: Viewer, lack: str) -> Iterator[tuple[Change, Fire]]:
        """For a plan that reads a field which is gone: a skipped fire for each change, fit to be rerun."""
        refusal = Refusal(
            status="skipped", reason="no_record", detail=f"{lack}, which `when` or a key reads."
        )
        for change in filter(self.hears, changes):
            fire = self.carrying(self._of_change(change), viewer(change.record))
            yield change, fire.model_copy(update={"passed": None, "refusal": refusal})

    def judged(self, changes: Iterable[Change], viewer: Viewer) -> Iterator[tuple[Change, View, bool]]:
        """The changes that give a fire, each with its record and whether `when` holds for that."""
        entering = self._on == "matches"
        for change in filter(self.hears, changes):
            fire = self.stand_in(change) if self._reads_the_fire else None
            view, before = viewer(change.record), change.before
            holds = self.holds(fire, view, change.at)
            if not entering or (holds and not (before and self.holds(fire, viewer(before), change.at))):
                yield change, view, holds

    def hears(self, change: Change) -> bool:
        if self._on == "matches":
            return change.after is not None
        return change.kind == self._on and (
            self._fields is None or not self._fields.isdisjoint(change.changed)
        )

    def stand_in(self, change: Change) -> Fire:
        """The change's fire or, since that is dear to make, one that the plan's tokens cannot tell from it.

        Its time may be that of another change, and it counts as having passed `when`.
        """
        depth = change.author.depth
        if self.tells_fires_apart or depth not in self._stand_ins:
            self._stand_ins[depth] = self._of_change(change, passed=True)
        return self._stand_ins[depth]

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
        return self._when.failure(Scope(self._roots(fire, view, None))) if self._when else None

    def holds(self, fire: Fire | None, view: View, at: float | None = None) -> bool:
        """As `failure`, or as of `at`. It needs no fire if `when` reads nothing but the record."""
        return self._holds is None or self._holds(self._roots(fire, view, at))

    def _roots(self, fire: Fire | None, view: View, at: float | None) -> Find:
        if fire is None or not self._reads_the_fire:
            return lambda path: look_up(view, path[1:])
        roots = FireRoots(fire, b"", self.plan.trigger, self.plan.inputs, view)
        roots.project, roots.now = self.plan.project, at or fire.at
        return roots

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

    def _of_change(self, change: Change, passed: bool | None = None) -> Fire:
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
    def _holds(self) -> Recall[Find, bool] | None:
        when = self._when
        return Recall(when.paths(), lambda roots: when.holds(Scope(roots))) if when else None

    @cached_property
    def tells_fires_apart(self) -> bool:
        """Whether any token reads a fire's id or its details."""
        return any(path[0] in ("run", "trigger") for path in self.plan.paths)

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
        return [name for name, one in self.table.fields.items() if one.kind == "attachment"]
