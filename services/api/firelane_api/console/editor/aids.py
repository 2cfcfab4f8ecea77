"""What is worked out beside the form as one types: next times, a mapping's result, tokens to offer."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from firelane_api.console.editor.pickers import Pickers, dig
from firelane_api.errors import Unacceptable, unacceptable
from firelane_api.operations import mappings, samples, timetable
from firelane_api.operations.editing import Reach
from firelane_api.operations.forms import parsed
from firelane_contracts import payloads, references, schedules
from firelane_contracts.definitions.steps import RESULT_ROOTS
from firelane_contracts.roots import ROOTS_BY_TRIGGER
from firelane_contracts.templates import dotted

_TIMING = ("timezone", "cron", "preset", "every", "at")
_MOST_PATHS = 200
_MEMBERS = {
    "webhook": ("", "body"),
    "request": ("headers.", "query.", "json"),
    "email": ("from", "to", "subject", "text", "html", "message_id", "attachments"),
    "event": ("data.", "name", "id"),
    "schedule": ("at",),
    "kafka": ("value", "headers."),
    "record": ("id", "name", "url"),
    "table": ("name",),
    "approval": ("url",),
    "found": ("count", "names"),
    "ai": ("answer",),
    "connector": ("result",),
}
"""An ending in a dot goes on with a path of the person's own."""


def next_times(definition: dict[str, Any]) -> dict[str, Any] | None:
    """The timing in words and the next three times, in the schedule's own zone. None until it is valid."""
    schedule = dig(definition, "trigger", "schedule")
    timing = {key: value for key in _TIMING if (value := dig(schedule, key)) is not None}
    try:
        request = parsed(timetable.PreviewRequest, timing | {"count": 3})
    except Unacceptable:
        return None
    preview, zone = timetable.preview(request), schedules.zone(request.timezone)
    times = [datetime.fromisoformat(time).astimezone(zone) for time in preview["times"]]
    return {"description": preview["description"], "times": times}


def mapped(definition: dict[str, Any], sample: str) -> dict[str, Any]:
    """The `count` and `items` that a webhook's mapping makes of a sample, or the `error`."""
    items = dig(definition, "trigger", "webhook", "items")
    try:
        payload = _payload(sample)
        if items is None:
            return {}
        return {**mappings.unsaved(parsed(mappings.Sample, {"payload": payload, "items": items}))}
    except Unacceptable as refused:
        return {"error": refused.problems[0].message}


def _payload(sample: str) -> Any:
    data = sample.encode()
    kind = "application/json" if sample.lstrip().startswith(("{", "[")) else ""
    try:
        return payloads.parse(data, samples.form_of(data, kind))
    except payloads.BadPayload as error:
        raise unacceptable("payload", str(error)) from None


def tokens(definition: dict[str, Any], reach: Reach, sample: str) -> list[str]:
    pickers, trigger = Pickers(reach, definition), definition.get("trigger")
    places = {place for place, _ in references.texts(definition)}
    keys = {place[-1] for place in places}
    kinds = [kind for kind in ROOTS_BY_TRIGGER if trigger is None or dig(trigger, kind) is not None]
    roots = [root for kind in kinds for root in ROOTS_BY_TRIGGER[kind]]
    roots += ["record"] * bool(pickers.triggering_table)
    roots += [root for kind, root in RESULT_ROOTS.items() if kind in keys]
    ids = (dig(definition, *place) for place in places if place[-3:-2] == ("steps",) and place[-1] == "id")
    inputs = definition.get("inputs")
    offered = [
        *islice(_sampled(sample), _MOST_PATHS),
        *(dotted(("record", field)) for field in pickers.fields_of(pickers.triggering_table)),
        *(f"{root}.{member}" for root in roots for member in _MEMBERS.get(root, ("",))),
        *sorted(f"steps.{id}." for id in ids),
        *(dotted(("inputs", name)) for name in (inputs if isinstance(inputs, dict) else ())),
        *(["item", "item."] if keys & {"for_each", "items", "find_records"} else []),
        *("run.id", "now", "today"),
        *(f"secrets.{name}" for name in reach.names["secret"]),
    ]
    return list(dict.fromkeys(offered))


def _sampled(sample: str) -> Iterator[str]:
    try:
        return _paths(_payload(sample), ("webhook",)) if sample.strip() else iter(())
    except Unacceptable:
        return iter(())


def _paths(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    members = (
        value.items() if isinstance(value, dict) else enumerate(value[:1] if isinstance(value, list) else ())
    )
    for key, member in members:
        yield dotted((*path, str(key)))
        yield from _paths(member, (*path, str(key)))
