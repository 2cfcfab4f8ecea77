"""The format of an automation, for a model: the JSON Schema in brief, and what that leaves out."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from firelane_contracts import jsontext
from firelane_contracts.definitions import Definitions
from firelane_contracts.roots import ROOTS_BY_TRIGGER

_RULES = """\
An Automation has exactly one of workflow, agent and steps. A Trigger has exactly one key. A Step has exactly
one key that says what it does. A Schedule has one of cron, preset, every and at. A Condition is all, any, or
a field (a path without braces) with one operator. Durations are like 30s, 15m, 2h and 7d.

Text may hold tokens such as {{webhook.customer.id}}. A token only looks a value up: there are no expressions,
filters or arithmetic. Roots: steps.ID (for http: status, headers, json, text), inputs, secrets.NAME, item (in
a loop), found (count, names, ids) after find_records, ai.answer after ai, connector.result after connector,
now, today, run.id, trigger.summary, and by kind of trigger:"""

_EXAMPLE = {
    "description": "Report the open orders every weekday",
    "trigger": {"schedule": {"cron": "30 7 * * 1-5", "timezone": "Asia/Tokyo"}},
    "steps": [
        {"find_records": {"table": "orders", "where": {"field": "item.status", "equals": "open"}}},
        {"email": {"to": ["team@example.com"], "subject": "{{found.count}} open", "text": "{{found.names}}"}},
    ],
}


@cache
def described() -> str:
    brought = "; ".join(f"{kind}: {', '.join(roots)}" for kind, roots in ROOTS_BY_TRIGGER.items() if roots)
    types = "\n".join(_types(Definitions.model_json_schema()["$defs"]))
    return (
        f"The types, in which ? marks a key that may be left out:\n{types}\n\n{_RULES} {brought}.\n\n"
        f"An example of an Automation, with made-up names:\n{jsontext.dumps(_EXAMPLE).decode()}"
    )


def _types(shapes: dict[str, Any]) -> Iterator[str]:
    names = ["Automation", "Workflow"]
    for name in names:  # It grows as types are mentioned.
        shape = shapes[name]
        yield f"{name}:" + ("" if shape.get("properties") else " {}")
        for key, field in shape.get("properties", {}).items():
            optional = "" if key in shape.get("required", ()) else "?"
            note = " ".join(field.get("description", "").split())
            yield f" {key}{optional}: {_type(field, names)}" + (f" # {note}" if note else "")


def _type(shape: Any, names: list[str]) -> str:
    match shape:
        case {"$ref": str(reference)}:
            name = reference.rpartition("/")[2]
            names += [] if name in names else [name]
            return name
        case {"enum": values}:
            return "|".join(jsontext.dumps(value).decode() for value in values)
        case {"anyOf": options} | {"oneOf": options}:
            return "|".join(dict.fromkeys(_type(one, names) for one in options if one != {"type": "null"}))
        case {"type": "array"}:
            return f"[{_type(shape.get('items'), names)}]"
        case {"type": "object"}:
            return f"{{key: {_type(shape.get('additionalProperties'), names)}}}"
        case {"type": "string" | ["string", *_]}:
            return "text"
        case {"type": str(kind)}:
            return kind
    return "any"
