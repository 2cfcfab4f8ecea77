"""Dates and times as instants: Unix seconds. Text without a zone is in UTC."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_MILLISECONDS_FROM = 10**11  # as seconds this is the year 5138, as milliseconds 1973

_UNIX = re.compile(r"[0-9]{9,13}(?:\.[0-9]+)?")
_ISO = re.compile(
    r"(?P<local>\d{4}-?\d\d-?\d\d(?:[T ]\d\d[\d:.,]*)?) ?(?:Z|UTC|GMT|(?P<offset>[+-]\d\d[\d:]*))?"
)
# The standard library takes a zone it does not know, such as CET, for UTC; so only those of the RFC pass.
_RFC_2822 = re.compile(
    r"(?:[A-Z]{3}, *)?\d\d? +[A-Z]{3} +\d{4} +\d\d?:\d\d(?::\d\d)?"
    r"(?: +(?:[+-]\d{4}|UTC?|GMT|Z|[ECMP][SD]T)(?: +\(.*\))?)?"
)


def instant(value: object) -> float | None:
    """Read ISO 8601, RFC 2822, or Unix seconds or milliseconds. None for anything else."""
    try:
        seconds = _seconds(value)
    except (ValueError, OverflowError):
        return None
    return seconds if seconds is not None and _FIRST <= seconds <= _LAST else None


def rfc3339(instant: float) -> str:
    moment = _EPOCH + timedelta(milliseconds=round(instant * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")[:-6] + "Z"


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that an answer asks us to wait, by a number or a date."""
    header = headers.get("retry-after", "")
    if header.isdecimal():
        return float(header)
    return max((instant(header) or 0) - time.time(), 0)


def _seconds(value: object) -> float | None:
    if isinstance(value, str):
        return _read(value.strip().upper()) if len(value) < 100 else None
    if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
        number = float(value)
        return number / 1000 if abs(number) >= _MILLISECONDS_FROM else number
    return _read(value.isoformat()) if isinstance(value, date) else None


def _read(text: str) -> float | None:
    if _UNIX.fullmatch(text):
        return _seconds(float(text))
    if match := _ISO.fullmatch(text):
        local = match["local"] if len(match["local"]) > 10 else match["local"] + "T00:00"
        moment = datetime.fromisoformat(local + (match["offset"] or ""))
    elif _RFC_2822.fullmatch(text):
        moment = parsedate_to_datetime(text)
    else:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
