"""Numbers, dates and text as they stand in the cells of a spreadsheet."""

import re
from typing import Literal

from firelane_contracts.fields.records import BadValue
from firelane_contracts.fields.values import quoted

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]

_FORMULA = re.compile(r"['\s]*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r]")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    # Groups of two as well, as in India's 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{group} ']\d{{3}})+|(?:[{group}]\d\d)+[{group}]\d{{3}})"
    return re.compile(rf"([+-]?)({grouped}|\d*)(?:[{mark}](\d*))?([eE][+-]?\d+)?", re.ASCII)


_NUMBERS: dict[DecimalMark, re.Pattern[str]] = {
    "point": _number_pattern(".", ","),
    "comma": _number_pattern(",", "."),
}
_TYPOGRAPHY = str.maketrans("\u00a0\u202f\u2009\u2019\u2212", "   '-", "$€£¥₹")
_POINTED = re.compile(r"-?[0-9]+\.[0-9]+")
_NEGATIVE = re.compile(r"\((.+)\)|([^-]+)-")

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(\d{1,4}|[a-z]+)(?:st|nd|rd|th)?([-/., ]+)(\d\d?|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(\d{1,4})"
    r"(?:,? +(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([ap]m)?)?",
    re.ASCII,
)
_CENTURY_TURNS = 50


def escaped(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def mark_shown_by(cell: str) -> DecimalMark | None:
    """The decimal mark, if this number can be read with only one."""
    readings = _readings(cell) if not cell.isdecimal() else {}
    return next(iter(readings)) if len(readings) == 1 else None


def plain_number(cell: str, mark: DecimalMark | None) -> str:
    """The cell as `values.parse` takes it, or as it was if it is no number. Raises BadValue."""
    if (
        cell.isdecimal()
        or (mark == "point" and _POINTED.fullmatch(cell))
        or not (readings := _readings(cell))
    ):
        return cell
    if mark is None and len(set(readings.values())) > 1:
        point, comma = readings.values()
        raise BadValue(f"{quoted(cell)} may be {point} or {comma}: set the option decimal to point or comma")
    if mark is not None and mark not in readings:
        raise BadValue(f"{quoted(cell)} is not a number with a decimal {mark}; see the option decimal")
    return readings[mark] if mark else next(iter(readings.values()))


def order_shown_by(cell: str) -> DateOrder | None:
    parts = None if _is_iso(cell) else _DATE.fullmatch(cell.strip().lower())
    if not (parts and parts[1].isdecimal() and len(parts[1]) <= 2 and parts[3].isdecimal()):
        return None
    first, second = int(parts[1]), int(parts[3])
    # Nobody puts the month first in 01.02.2027.
    return "mdy" if first <= 12 < second else "dmy" if second <= 12 < first or "." in parts[2] else None


def plain_date(cell: str, order: DateOrder | None) -> str:
    """The cell as `values.parse` takes it, or as it was if it is spelled some other way. Raises BadValue."""
    if _is_iso(cell) or not (parts := _DATE.fullmatch(cell.strip().lower())):
        return cell
    first, _, second, third, hour, minute, seconds, half = parts.groups()
    if first.isdecimal() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or second.isalpha():
        year, month, day = (third, first, second) if first.isalpha() else (third, second, first)
    elif order is None and int(first) != int(second):
        raise BadValue(
            f"{quoted(cell)} may have the day or the month first: set the option dates to dmy or mdy"
        )
    else:
        year, month, day = (third, second, first) if order == "dmy" else (third, first, second)
    number = int(month) if month.isdecimal() else _MONTH.get(month)
    if number is None or not day.isdecimal() or len(year) not in (2, 4):
        return cell
    century = "" if len(year) == 4 else "20" if int(year) < _CENTURY_TURNS else "19"
    time = _time(hour, minute, seconds or "00", half) if hour else ""
    return f"{century}{year}-{number:02}-{int(day):02}{time}"


def _is_iso(cell: str) -> bool:
    return len(cell) == 10 and cell[4] == cell[7] == "-"


def _time(hour: str, minute: str, seconds: str, half: str | None) -> str:
    hours = int(hour) % 12 + 12 * (half == "pm") if half and int(hour) <= 12 else int(hour)
    # A spreadsheet writes midnight after a date that has no time.
    return f"T{hours:02}:{minute}:{seconds}Z" if hours or int(minute) or float(seconds) else ""


def _readings(cell: str) -> dict[DecimalMark, str]:
    text = cell.translate(_TYPOGRAPHY).strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    matches = ((mark, pattern.fullmatch(text)) for mark, pattern in _NUMBERS.items())
    return {
        mark: m[1] + (re.sub(r"\D", "", m[2]) or "0") + (f".{m[3]}" if m[3] else "") + (m[4] or "")
        for mark, m in matches
        if m and (m[2] or m[3])
    }
