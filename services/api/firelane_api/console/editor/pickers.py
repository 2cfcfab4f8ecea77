"""What a form can offer from other definitions: names, a table's fields, a workflow's inputs."""

from functools import cache
from typing import Any, NamedTuple
from zoneinfo import available_timezones

from firelane_api.console.editor import wording
from firelane_api.console.editor.shapes import Schema, Shape
from firelane_api.operations.editing import Reach
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.definitions.workflow import Input, Workflow
from firelane_contracts.model import Place

_KIND_BY_KEY: dict[str | int, str] = {
    **{kind: kind for kind in SECTIONS},
    **{section: kind for kind, section in SECTIONS.items()},
    **dict.fromkeys(("secret", "sign", "verify_token"), "secret"),
}
_OPEN_MAPPINGS = (
    "inputs",
    "with",
    "fields",
    "set",
    "increase",
    "decrease",
    "headers",
    "query",
    "form",
    "match",
)
_FIELD_KEYS = ("save_to", "link", "fields", "set", "increase", "decrease", "field")
_INPUT_SCHEMAS: dict[str, Schema] = {
    "text": {"type": ["string", "number", "boolean"]},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "pattern": ""},
    "list": {"type": "array"},
    "object": {"type": "object"},
}


class Pick(NamedTuple):
    names: list[str]
    closed: bool = False
    """Nothing else would be accepted."""
    reshapes: bool = False
    if_none: str = ""


def dig(value: Any, *keys: str | int) -> Any:
    """None where a draft has no such part."""
    for key in keys:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        value = value[key] if in_list or (isinstance(value, dict) and key in value) else None
    return value


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]


class Pickers:
    def __init__(self, reach: Reach, draft: dict[str, Any]) -> None:
        self._reach = reach
        self._draft = draft

    def names(self, place: Place) -> Pick | None:
        """What may be written at `place`. A key is named after the kind of thing that it refers to."""
        parent, key = ("", *place)[-2:]
        if parent in _OPEN_MAPPINGS:
            return None
        if key == "timezone":
            return Pick(_zones())
        if key in _FIELD_KEYS:
            return Pick(self.keys(place), reshapes=key == "link")
        kind = _KIND_BY_KEY.get(parent if key == "name" else key)
        if kind is None:
            return None
        names = self._reach.names.get(kind, [])
        if kind == "secret":
            return Pick(names)
        none = f"This project can reach no {wording.spoken(kind).lower()} yet."
        return Pick(names, closed=True, reshapes=True, if_none=none)

    def keys(self, place: Place) -> list[str]:
        """The fields of the table that the step or trigger at `place` works on."""
        if place[-1] not in _FIELD_KEYS or "webhook" in place:
            return []
        table = dig(self._draft, *place[:-1], "table") or self.triggering_table
        if place[-1] == "link":
            return [name for name in self.fields_of(table) if self._linked(table, name)]
        return self.fields_of(self._linked(table, dig(self._draft, *place[:-1], "link")) or table)

    @property
    def triggering_table(self) -> Any:
        return dig(self._draft, "trigger", "record", "table") or dig(
            self._draft, "trigger", "schedule", "table"
        )

    def fields_of(self, table: Any) -> list[str]:
        return list(self._written("table", table).get("fields", ()))

    def declared(self, place: Place, value: dict[str, Any]) -> dict[str, Shape]:
        """Fields of the object at `place` whose shape another definition gives."""
        if place or not (written := self._written("workflow", value.get("workflow"))).get("inputs"):
            return {}
        inputs = Workflow.model_validate(written).inputs or {}
        schema = {
            "type": "object",
            "properties": {name: _input_schema(name, one) for name, one in inputs.items()},
            "required": [name for name, one in inputs.items() if one.required and one.default is None],
        }
        return {"inputs": Shape(schema)}

    def _linked(self, table: Any, field: Any) -> Any:
        return dig(self._written("table", table), "fields", str(field), "link")

    def _written(self, kind: str, name: Any) -> dict[str, Any]:
        return self._reach.written.get((kind, str(name)), {})


def _input_schema(name: str, declared: Input) -> Schema:
    schema = _INPUT_SCHEMAS[declared.type] | {"label": wording.spoken(name)}
    extras = {"description": declared.description, "default": declared.default, "enum": declared.choices}
    return schema | {key: value for key, value in extras.items() if value is not None}
