"""A definition while it is being edited.

A draft is the definition's own JSON, and can also hold what no definition could. Those parts are marked with
NUL, which apply refuses in any text, so they move with their step and can never be saved by mistake.
"""

from typing import Any, Final

from firelane_contracts.model import Place
from firelane_contracts.problems import Problem

ABSENT: Final[Any] = object()
"""A key that is not written, which is not the same as one that is null or has its default."""

MARK: Final = "\0"
BLANK: Final = MARK
"""A value that has to be there and has not been typed yet."""

FILL_IN = "fill this in"

_SHELF = f"{MARK}shelf:"
_UNREADABLE = 'this is not valid JSON; text and tokens go in double quotes, as in {"id": "{{run.id}}"}'


def unreadable(text: str) -> str:
    """Keeps text that could not be read as a value."""
    return MARK + text


def is_unreadable(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(MARK)


def is_set(value: Any) -> bool:
    return value is not ABSENT and value is not None


def is_shelved(key: str) -> bool:
    return key.startswith(_SHELF)


def shelve(mapping: dict[str, Any], key: str) -> None:
    """Takes `key` out of the definition, and keeps its value in case the person changes their mind."""
    if key in mapping:
        mapping[_SHELF + key] = mapping.pop(key)


def unshelve(mapping: dict[str, Any], key: str, otherwise: Any = ABSENT) -> None:
    if (value := mapping.pop(_SHELF + key, otherwise)) is not ABSENT:
        mapping[key] = value


def free_key(mapping: dict[str, Any], name: str) -> str:
    """A key for a row of a mapping, which is marked if the name is empty or taken."""
    key = name or MARK
    while key in mapping:
        key += MARK
    return key


def finished(draft: Any) -> tuple[Any, list[Problem]]:
    """The definition in a draft, and why each part that had to be left out of it was."""
    problems: list[Problem] = []
    return _finished(draft, (), problems), problems


def _finished(value: Any, place: Place, problems: list[Problem]) -> Any:
    if is_unreadable(value):
        problems.append(Problem(place, FILL_IN if value == BLANK else _UNREADABLE))
        return ""
    if isinstance(value, list):
        return [_finished(item, (*place, number), problems) for number, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if key.endswith(MARK) and not _is_unused_row(key, item):
            message = "an earlier row has this name" if key.strip(MARK) else "give this row a name"
            problems.append(Problem((*place, key), message))
        elif not (key.endswith(MARK) or is_shelved(key) or _has_only_unused_rows(item)):
            kept[key] = _finished(item, (*place, key), problems)
    return kept


def _is_unused_row(key: str, value: Any) -> bool:
    return bool(key) and not key.strip(MARK) and value in ("", {})


def _has_only_unused_rows(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(_is_unused_row(*row) for row in value.items())
