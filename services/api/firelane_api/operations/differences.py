"""What differs between two JSON values."""

from typing import Any

from typing_extensions import TypedDict

from firelane_contracts.model import Place

_ABSENT = object()


class Difference(TypedDict):
    path: list[str | int]
    before: Any
    after: Any


def differences(before: Any, after: Any, path: Place = ()) -> list[Difference]:
    """The order of an object's keys is no difference. A side that lacks the value shows null."""
    pairs: list[tuple[str | int, Any, Any]]
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = [(key, before.get(key, _ABSENT), after.get(key, _ABSENT)) for key in before | after]
    elif isinstance(before, list) and isinstance(after, list):
        pairs = [(n, _item(before, n), _item(after, n)) for n in range(max(len(before), len(after)))]
    # Python holds 1, 1.0 and true equal, and a step's target may not.
    elif type(before) is type(after) and str(before) == str(after):
        return []
    else:
        return [{"path": list(path), "before": _shown(before), "after": _shown(after)}]
    return [found for key, old, new in pairs for found in differences(old, new, (*path, key))]


def _item(items: list[Any], number: int) -> Any:
    return items[number] if number < len(items) else _ABSENT


def _shown(value: Any) -> Any:
    return None if value is _ABSENT else value
