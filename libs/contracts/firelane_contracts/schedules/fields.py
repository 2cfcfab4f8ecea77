"""One field of a cron expression. croniter expands it, once its departures from cron are ruled out."""

import re
from enum import Enum
from functools import lru_cache
from typing import cast

_TERM = re.compile(r"(?:\*|(?P<low>\w+)(?:-(?P<high>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_VALUE = re.compile(r"\d+|[a-z]{3}", re.ASCII)
_RANDOM = re.compile(r"[hr](?:[(/].*)?|.*~.*")


class Field(Enum):
    MINUTE = (0, 60, "0-59")
    HOUR = (1, 24, "0-23")
    DAY_OF_MONTH = (2, 31, "1-31, or L for the last day")
    MONTH = (3, 12, "1-12 or JAN-DEC")
    DAY_OF_WEEK = (4, 7, "0-7 or SUN-SAT, or MON#2 for the second Monday")

    def __init__(self, position: int, size: int, allowed: str) -> None:
        self.position, self.size, self.allowed = position, size, allowed

    def refusal(self, term: str, reason: str = "") -> ValueError:
        reason = reason or f"use {self.allowed}, with * , - and /"
        return ValueError(f"Invalid {self.name.lower().replace('_', ' ')} {term!r} in cron: {reason}")


@lru_cache(maxsize=4096)
def expand(field: Field, text: str) -> tuple[int, ...]:
    """The values of a field written in lower case, in order."""
    return tuple(sorted({value for term in text.split(",") for value in _term(field, term)}))


def _term(field: Field, term: str) -> list[int]:
    if _RANDOM.fullmatch(term):
        raise field.refusal(term, "random and hashed values are not supported; use a start window")
    if not (parts := _TERM.fullmatch(term)):
        raise field.refusal(term)
    low, high, step = parts.groups()
    if step and not 1 <= int(step) <= field.size:
        raise field.refusal(term, f"a step must be from 1 to {field.size}; for other intervals use `every`")
    if not all(_VALUE.fullmatch(bound) for bound in (low, high) if bound):
        raise field.refusal(term)
    if low and step and not high and field is Field.DAY_OF_WEEK:
        raise field.refusal(term, f"crons differ on whether it reaches Sunday; write {low}-6/{step}")
    return _range(field, term, low, high) if high else _by_croniter(field, term)


def _range(field: Field, term: str, low: str, high: str) -> list[int]:
    (first,), (last,) = _by_croniter(field, low), _by_croniter(field, high)
    if field is Field.DAY_OF_WEEK and last == 0 and (first > 0 or (low != "7" and high == "7")):
        last = 7
    if first > last:
        raise field.refusal(term, "a range cannot run backwards; split it in two, as in 22-23,0-2")
    # croniter reads a range of one value as the whole field.
    return [first] if first == last else _by_croniter(field, term)


@lru_cache(maxsize=4096)
def _by_croniter(field: Field, term: str) -> list[int]:
    from croniter import CroniterError, croniter

    texts = [term if other is field else "*" for other in Field]
    try:
        values = croniter.expand(" ".join(texts))[0][field.position]
    except CroniterError:
        raise field.refusal(term) from None
    if values == ["*"]:
        first, last = croniter.RANGES[field.position]
        return list(range(first, last + 1))
    return cast("list[int]", values)
