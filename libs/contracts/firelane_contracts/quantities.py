"""Durations (`15m`) and sizes (`25MB`), kept as they were typed."""

import re
from functools import lru_cache
from typing import Any, Self

from pydantic import AfterValidator, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

_SECONDS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    )
    for name in names.split()
}
_BYTES = {"b": 1, "kb": 2**10, "kib": 2**10, "mb": 2**20, "mib": 2**20}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([A-Za-z]+) ?")
_CENTURY = 100 * 365.25 * 86400


def _total(text: str, units: dict[str, Any]) -> float | None:
    parts = _PART.findall(text)
    # A capital M is months in some tools and minutes in others.
    if not parts or _PART.sub("", text.strip()) or any(u == "M" or u.lower() not in units for _, u in parts):
        return None
    return float(sum(float(number) * units[unit.lower()] for number, unit in parts))


@lru_cache(maxsize=1024)
def seconds(text: str) -> float:
    total = _total(text[:100], _SECONDS)
    if total is None or total > _CENTURY:
        raise ValueError(f"{text[:40]!r} is not a duration: write it like 30s, 15m, 2h or 7d")
    return total


@lru_cache(maxsize=1024)
def _byte_count(text: str) -> int:
    total = _total(text[:100], _BYTES)
    if total is None:
        raise ValueError(f"{text[:40]!r} is not a size: write it like 512KB or 25MB")
    return int(total)


def in_words(length: float) -> str:
    """`90` is "1m 30s"."""
    if length < 60:
        return f"{round(length, 1):g}s"
    parts, left = [], round(length)
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return " ".join(parts[:2])


class _Quantity(str):
    __slots__ = ()

    @property
    def _amount(self) -> float:
        raise TypeError("only a duration or a size has an amount")

    @classmethod
    def _parse(cls, value: object) -> Self:
        quantity = cls(value)
        if quantity._amount <= 0:
            raise ValueError(f"{quantity!r} must be more than zero")
        return quantity

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, __: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        as_text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_plain_validator_function(cls._parse, serialization=as_text)

    @classmethod
    def __get_pydantic_json_schema__(cls, _: Any, __: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "string", "pattern": f"^(?:{_PART.pattern})+$"}


class Duration(_Quantity):
    __slots__ = ()

    @property
    def seconds(self) -> float:
        return seconds(self)

    _amount = seconds


class Size(_Quantity):
    __slots__ = ()

    @property
    def bytes(self) -> int:
        return _byte_count(self)

    _amount = bytes


def at_most(largest: str) -> AfterValidator:
    def check(size: Size) -> Size:
        if size.bytes > _byte_count(largest):
            raise ValueError(f"the most is {largest}")
        return size

    return AfterValidator(check)
