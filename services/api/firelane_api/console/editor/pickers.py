"""What a form can offer from other definitions: names, a table's fields, a workflow's inputs."""

from functools import cache
from typing import Any, NamedTuple
from zoneinfo import available_timezones

from firelane_api.console.editor import declarations, wording
from firelane_api.console.editor.shapes import Shape
from firelane_api.operations.editing import Reach
from firelane_contracts.definitions import SECTIONS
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
_FIELD_KEYS = ("save_to", "link", "fields", "set", "increase", "decrease")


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
            names = self.keys(place)
            return Pick(names, closed=bool(names), reshapes=key == "link")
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
        if len(place) < 3 or place[-1] not in _FIELD_KEYS or "webhook" in place:
            return []
        table = dig(self._draft, *place[:-1], "table") or self._found_table(place) or self.triggering_table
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
        if place[-1:] == ("connector",):
            app = self._written("connection", value.get("connection")).get("app")
            return declarations.of_connector(app, self._written("app", app), value.get("action"))
        return {} if place else declarations.of_workflow(self._written("workflow", value.get("workflow")))

    def _found_table(self, place: Place) -> Any:
        """That of the last search before the step at `place`, if the step works on what was found."""
        steps, target = dig(self._draft, *place[:-3]), dig(self._draft, *place[:-1], "target")
        if not (isinstance(steps, list) and isinstance(place[-3], int)) or target == "record":
            return None
        searches = (dig(step, "find_records") for step in reversed(steps[: place[-3]]))
        return next((dig(one, "table") for one in searches if one and (target or dig(one, "for_each"))), None)

    def _linked(self, table: Any, field: Any) -> Any:
        return dig(self._written("table", table), "fields", str(field), "link")

    def _written(self, kind: str, name: Any) -> dict[str, Any]:
        return self._reach.written.get((kind, str(name)), {})
