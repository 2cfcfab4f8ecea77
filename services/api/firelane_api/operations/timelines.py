"""A run for a person to read: each step beside its definition, with only a few items of each loop."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, false, select, true
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import history, run_views
from firelane_api.operations.run_views import Run
from firelane_api.operations.step_inputs import Inputs
from firelane_contracts import jsontext, moments, progress
from firelane_contracts.definitions.steps import Step
from firelane_contracts.events import Fire
from firelane_contracts.payloads import BadPayload, parse
from firelane_platform.database.sql import among
from firelane_store import plans
from firelane_store.schema.runs import runs, steps

Focus = Annotated[str, Field(pattern=r"^([0-9]{1,6}(\.[0-9]{1,6}){0,99})?$")]
"""A step's path and one of its items, such as `2.40`."""

ITEMS = 10
_MOST_STEPS = 300
_MOST_PARTS = 200
_MOST_RERUNS = 20
_PAYLOAD_BYTES = 20_000
_WITH_PARTS = ("agent", "ai")


class Item(TypedDict):
    number: int
    steps: list["Entry"]


class Entry(TypedDict):
    path: str
    id: str | None
    kind: str
    taken: run_views.Step | None
    """Null for a step that the run has not come to."""
    definition: dict[str, Any] | None
    """As written in the run's version. Null for a part of an agent's work."""
    tokens: dict[str, str]
    """Those whose values can still be told, as JSON."""
    item_count: int
    """The items that a loop has begun."""
    items: list[Item] | None
    """Some of them, or an agent's parts as one item. Null when they must be asked for with `focus`."""


class Payload(TypedDict):
    size: int
    value: Any
    """Null when it is too large, or cannot be read."""
    preview: str | None
    """Its beginning, unless it is in the blob store."""


class Timeline(TypedDict):
    run: Run
    kind: str
    """What was run: an automation, a workflow or an agent."""
    steps: list[Entry]
    inputs: dict[str, Any]
    payload: Payload | None
    reruns: list[str]
    may_stop: bool
    may_rerun: bool


async def of(context: Context, caller: Caller, id: str, focus: str = "") -> Timeline:
    def read(connection: Connection, row: Row[*tuple[Any, ...]]) -> Timeline:
        (plan,) = plans.load(connection, {(row.definition_id, row.version)}).values()
        fire = history.fire_of(connection, row.seq)
        reader = _Reader(connection, row, Inputs(plan, fire), focus)
        reruns = select(runs.c.id).where(runs.c.rerun_of == id).limit(_MOST_RERUNS)
        return {
            "run": run_views.in_brief(connection, [row], with_steps=False)[0],
            "kind": "automation" if plan.automation else "agent" if plan.agent else "workflow",
            "steps": reader.block(plan.steps, "", reader.records(steps.c.nested == false())),
            "inputs": plan.inputs | (jsontext.loads(fire.inputs) if fire and fire.inputs else {}),
            "payload": _payload(fire),
            "reruns": list(connection.scalars(reruns)),
            "may_stop": caller.may_edit(row.project) and not (row.ended_at or row.stopping),
            "may_rerun": caller.may_run(row.project, context.catalog.rules) and bool(row.ended_at),
        }

    return await context.store.read(read, await history.awaited(context, caller, id))


def _payload(fire: Fire | None) -> Payload | None:
    if fire is None or fire.body is None:
        return None
    data = fire.body.inline_bytes()
    try:
        value = parse(data, fire.body) if 0 < len(data) <= _PAYLOAD_BYTES else None
    except BadPayload:
        value = None
    preview = None if fire.body.blob else data[:_PAYLOAD_BYTES].decode(errors="replace")
    return {"size": fire.body.size, "value": value, "preview": preview}


class _Reader:
    def __init__(
        self, connection: Connection, run: Row[*tuple[Any, ...]], inputs: Inputs, focus: str
    ) -> None:
        self._connection = connection
        self._run = run
        self._inputs = inputs
        self._focus = focus
        self._room = _MOST_STEPS

    def records(self, *conditions: ColumnElement[bool], most: int | None = None) -> dict[str, run_views.Step]:
        query = select(steps.c.path, steps.c.record).where(steps.c.run_seq == self._run.seq, *conditions)
        found = {
            path: run_views.step_of(path, jsontext.loads(record, ours=True), with_output=True)
            for path, record in self._connection.execute(query.limit(most))
        }
        if self._run.ended_at:
            run_views.close_unfinished(found.values())
        return found

    def block(self, written: list[Step], prefix: str, records: dict[str, run_views.Step]) -> list[Entry]:
        outer, entries = dict(self._inputs.outputs), []
        for number, step in enumerate(written):
            path = f"{prefix}{number}"
            entries.append(self._entry(step, path, records.get(path)))
            if step.id and path in records:
                self._inputs.outputs[step.id] = records[path].get("output")
        self._inputs.outputs = outer
        return entries

    def _entry(self, step: Step, path: str, taken: run_views.Step | None) -> Entry:
        entry = _blank(path, step.id, step.kind, taken)
        definition = entry["definition"] = step.written()
        if step.for_each:
            definition["for_each"] = {"items": step.for_each.items}
        if taken is None or taken["status"] == "skipped":
            return entry
        # A rerun may have kept this step from another version, and with it other inputs.
        if not (self._run.rerun_of and _began_before(taken, self._run)):
            entry["tokens"] = self._inputs.of(step)
        if step.for_each:
            done = (taken.get("output") or {}).get("count", 0)
            entry["item_count"] = done + (taken["status"] != "succeeded" and bool(taken.get("output")))
        if step.for_each or step.kind in _WITH_PARTS:
            entry["items"] = self._inside(step, entry, taken)
        return entry

    def _inside(self, step: Step, entry: Entry, taken: run_views.Step) -> list[Item] | None:
        path, count = entry["path"], entry["item_count"]
        asked = self._focus.startswith(f"{path}.")
        if not asked and ("." in path or self._room <= 0):
            return None
        if not step.for_each:
            return self._parts(path)
        # Where a loop stopped or stands is what one comes to see.
        first = 0 if taken["status"] == "succeeded" else (count - 1) // ITEMS * ITEMS
        if asked:
            first = (
                min(int(self._focus.removeprefix(f"{path}.").partition(".")[0]), count - 1) // ITEMS * ITEMS
            )
        return self._items(step.for_each.steps, path, range(max(first, 0), min(first + ITEMS, count)))

    def _items(self, written: list[Step], path: str, numbers: range) -> list[Item]:
        paths = [f"{path}.{number}.{inner}" for number in numbers for inner in range(len(written))]
        self._room -= len(paths)
        records = self.records(steps.c.nested == true(), among(steps.c.path, paths))
        return [
            {"number": number, "steps": self.block(written, f"{path}.{number}.", records)}
            for number in numbers
        ]

    def _parts(self, path: str) -> list[Item]:
        records = self.records(steps.c.nested == true(), steps.c.path.like(f"{path}.0.%"), most=_MOST_PARTS)
        self._room -= len(records) + 1
        ordered = sorted(records.values(), key=lambda part: progress.order(part["path"]))
        parts = [_blank(part["path"], part["id"], part["kind"], part) for part in ordered]
        return [{"number": 0, "steps": parts}] if parts else []


def _began_before(taken: run_views.Step, run: Row[*tuple[Any, ...]]) -> bool:
    return (moments.instant(taken["started_at"]) or 0) < float(run.accepted_at) - 0.001


def _blank(path: str, id: str | None, kind: str, taken: run_views.Step | None) -> Entry:
    return {
        "path": path,
        "id": id,
        "kind": kind,
        "taken": taken,
        "definition": None,
        "tokens": {},
        "item_count": 0,
        "items": [],
    }
