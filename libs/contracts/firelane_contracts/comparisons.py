"""What each operator of a condition means. Numbers compare exactly, and dates as instants."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from firelane_contracts import jsontext
from firelane_contracts.moments import instant
from firelane_contracts.tokens import MISSING, prose

_NUMBER = re.compile(r"[+-]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]{1,4})?")
_AMBIGUOUS_DATE = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b")


class Incomparable(Exception):
    """The test has no answer, so the condition fails. The message says why."""


class Operator(NamedTuple):
    holds: Callable[[Any, Any], bool]
    expectation: str


def shown(value: Any) -> str:
    if value is MISSING:
        return "missing"
    if isinstance(value, str):
        return jsontext.dumps(jsontext.printable(value, 80)).decode()
    return jsontext.printable(jsontext.dumps(value).decode(), 80)


def _number(value: Any) -> int | Decimal | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, (int, Decimal)):
        return value
    # A float stands for the decimal that was typed, not for its nearest binary fraction.
    text = repr(value) if isinstance(value, float) else value
    return Decimal(text) if isinstance(text, str) and _NUMBER.fullmatch(text.strip()) else None


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        if left == right:
            return True
    elif isinstance(left, (list, tuple)) and isinstance(right, (list, tuple)):
        return len(left) == len(right) and all(map(_equal, left, right))
    elif isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    elif right is None or isinstance(right, bool):
        return left is right or (left is MISSING and right is None)
    first, second = _number(left), _number(right)
    if first is not None and second is not None:
        # Two texts that differ, such as "007" and "7", are two identifiers.
        return first == second and not (isinstance(left, str) and isinstance(right, str))
    moment = instant(right)
    return moment is not None and moment == instant(left)


def _order(left: Any, right: Any) -> int:
    first: int | float | Decimal | None = _number(left)
    second: int | float | Decimal | None = _number(right)
    if first is None or second is None:
        first, second = instant(left), instant(right)
    if first is None or second is None:
        raise Incomparable(_why_unordered(left, right))
    return (first > second) - (first < second)


def _why_unordered(left: Any, right: Any) -> str:
    for value in (left, right):
        if value is MISSING:
            return "a missing value has no order"
        if isinstance(value, str) and _AMBIGUOUS_DATE.match(value):
            return f"the order of day and month in {shown(value)} is ambiguous; write it as YYYY-MM-DD"
        if _number(value) is None and instant(value) is None:
            return f"{shown(value)} is neither a number nor a date"
    return "one is a number and the other a date"


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, (list, tuple)):
        return any(_equal(item, part) for item in whole)
    return (
        whole is not MISSING
        and whole is not None
        and part is not None
        and (prose(part) in (whole if isinstance(whole, Mapping) else prose(whole)))
    )


def _among(value: Any, choices: Any) -> bool:
    if not isinstance(choices, (list, tuple)):
        raise Incomparable("that is not a list")
    return any(_equal(value, choice) for choice in choices)


def _empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is MISSING or value is None or (isinstance(value, (list, tuple, Mapping)) and not value)


OPERATORS = {
    "equals": Operator(_equal, "to equal"),
    "not_equals": Operator(lambda a, b: not _equal(a, b), "not to equal"),
    "contains": Operator(_contains, "to contain"),
    "not_contains": Operator(lambda a, b: not _contains(a, b), "not to contain"),
    "is_empty": Operator(lambda a, b: _empty(a) is b, "to be empty"),
    "in": Operator(_among, "to be one of"),
    "not_in": Operator(lambda a, b: not _among(a, b), "not to be one of"),
    "greater_than": Operator(lambda a, b: _order(a, b) > 0, "to be greater than"),
    "less_than": Operator(lambda a, b: _order(a, b) < 0, "to be less than"),
    "at_least": Operator(lambda a, b: _order(a, b) >= 0, "to be at least"),
    "at_most": Operator(lambda a, b: _order(a, b) <= 0, "to be at most"),
}
