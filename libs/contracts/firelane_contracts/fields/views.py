"""What a record looks like to tokens.

A view is plain JSON: `id`, `name`, `url` and `fields`. In `fields`, a link holds a view for each record and a
people field holds `id`, `name` and `email` for each person.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from firelane_contracts.definitions.tables import folded
from firelane_contracts.fields.records import Record
from firelane_contracts.fields.values import Names
from firelane_contracts.tokens import MISSING, Listed, dig

View = dict[str, Any]
Viewer = Callable[[Record], View]

OWN = ("id", "name", "url")
"""These always mean the record's own. A field called the same is at `fields.NAME`."""
OF_A_LIST = ("ids", "count")
"""What a link or people field has besides its items' fields."""


def look_up(view: Mapping[str, Any], path: Sequence[str]) -> Any:
    """The value at `path` below `record`, or MISSING."""
    fields = view.get("fields", {})
    if not path:
        return {**{name: _printed(value) for name, value in fields.items()}, **_own(view)}
    if path[0] in view and path[0] != "fields":
        return dig(view, path)
    if path[0] == "fields" and len(path) > 1:
        path = path[1:]
    name = path[0] if path[0] in fields else next((n for n in fields if folded(n) == folded(path[0])), None)
    if name is None:
        return MISSING
    value = fields[name]
    if len(path) == 1 and type(value) is not list:
        return value
    return _through(value, path[1:]) if _holds_views(value) else dig(value, path[1:])


def _own(view: Mapping[str, Any]) -> View:
    return {key: value for key, value in view.items() if key != "fields"}


def _holds_views(value: Any) -> bool:
    return isinstance(value, list) and all("name" in item for item in value)


def _printed(value: Any) -> Any:
    return Names.of(value) if _holds_views(value) else value


def _through(views: list[View], path: Sequence[str]) -> Any:
    if not path:
        return Names.of(views)
    if tuple(path) == ("ids",):
        return Listed(view["id"] for view in views)
    if path[0].isdecimal():
        view = dig(views, path[:1])
        return view if view is MISSING else look_up(view, path[1:])
    found = [value for view in views if (value := look_up(view, path)) is not MISSING]
    if not found:
        return len(views) if tuple(path) == ("count",) else MISSING
    return found[0] if len(found) == 1 else Listed(value for value in found if value is not None)
