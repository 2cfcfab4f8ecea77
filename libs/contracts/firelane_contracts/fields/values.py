"""Turning a JSON value or rendered text into a field's value, or saying why not.

A number is an int or a Decimal. A date is `2027-03-01`, or an RFC 3339 instant in UTC if it came with a time.
A link holds record ids, a people field user ids, and an attachment field a dict for each `File`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Context, Decimal
from typing import Any, Self

from firelane_contracts import jsontext, moments
from firelane_contracts.definitions.tables import LISTS, Table, TableField
from firelane_contracts.fields.records import ID, BadValue, Values

MAX_TEXT = 100_000
MAX_ITEMS = 1000
MAX_DIGITS = 40
"""On each side of the decimal point."""
EXACT = Context(prec=2 * MAX_DIGITS + 2)

Number = int | Decimal

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
_TIDY_NUMBER = re.compile(r"(?:0|-?[1-9][0-9]{0,20})(?:\.[0-9]{1,6})?")
_URL = re.compile(r"https?://[^\s/?#:][^\s/?#]*(?:[/?#]|$)", re.IGNORECASE)
_DAY = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "on", "x", "checked"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "0", "off", "unchecked"), False)


@dataclass(frozen=True, slots=True)
class File:
    """A blob to attach. No JSON value becomes one, so nobody can attach a blob by naming it."""

    id: str
    """The name that `Blobs.put` gave it."""
    filename: str
    content_type: str
    size: int


class Names(str):
    """What a link or people field prints. Written to another such field, it stands for the ids."""

    ids: list[str]

    @classmethod
    def of(cls, items: Iterable[Mapping[str, Any]]) -> Self:
        pairs = [(item["id"], item["name"]) for item in items]
        names = cls(", ".join(name for _, name in pairs))
        names.ids = [id for id, _ in pairs]
        return names


def empty(field: TableField) -> Any:
    return [] if field.kind in LISTS else False if field.kind == "boolean" else None


def is_empty(value: Any) -> bool:
    return value is None or value == []


def parse(field: TableField, value: Any) -> Any:
    """Raises BadValue. Whether a linked record or a person exists is for the store to say."""
    if value is None or value == "" or (field.kind != "text" and isinstance(value, str) and value.isspace()):
        return empty(field)
    return _RULES[field.kind](value, field)


def parse_all(table: Table, given: Values, rule: Callable[[TableField, Any], Any] = parse) -> dict[str, Any]:
    """The values under their fields' own names. Raises BadValue, naming the field."""
    values = {}
    for typed, value in given.items():
        if (name := table.named(typed)) is None:
            raise BadValue(table.lacks(typed))
        if name in values:
            raise BadValue(f"{name}: it is given twice")
        try:
            values[name] = rule(table.fields[name], value)
        except BadValue as error:
            raise BadValue(f"{name}: {error}") from None
    return values


def amount(field: TableField, value: Any) -> Number:
    """What to increase or decrease `field` by."""
    if field.kind != "number":
        raise BadValue(f"only a number can be increased or decreased, and this is a {field.kind} field")
    if value is None or value == "":
        raise BadValue("the amount is empty")
    return number(value)


def number(value: Any) -> Number:
    if type(value) is int and abs(value) < 10**MAX_DIGITS:
        return value
    text = str(value).strip() if isinstance(value, (str, int, float, Decimal)) else ""
    if _TIDY_NUMBER.fullmatch(text):
        return Decimal(text) if "." in text else int(text)
    if not _NUMBER.fullmatch(text):
        raise BadValue(f"{quoted(value)} is not a number, such as 1234.50")
    exact = Decimal(text)
    if exact.adjusted() >= MAX_DIGITS or int(exact.as_tuple().exponent) < -MAX_DIGITS:
        raise BadValue(f"{quoted(value)} has more than {MAX_DIGITS} digits before or after the point")
    plain: Number = jsontext.loads(format(exact or abs(exact), "f"))
    return plain


def as_text(value: Any) -> str:
    """A value that is not a list, as `parse` reads it back."""
    if value is True or value is False:
        return "true" if value else "false"
    return "" if value is None else str(value)


def display_name(table: Table, id: str, fields: Values) -> str:
    return (as_text(fields[table.naming]) if table.naming else "") or id


def recorded_name(table: Table, id: str, name: str) -> str:
    """What a run's history may call a record."""
    return name if table.naming is None or table.fields[table.naming].history else id


def quoted(value: Any) -> str:
    if isinstance(value, list | Mapping):
        return "a list" if isinstance(value, list) else "an object"
    return repr(jsontext.printable(as_text(value), 60))


def _text(value: Any, _: TableField) -> str:
    if not isinstance(value, str) and isinstance(value, list | Mapping):
        raise BadValue(f"{quoted(value)} is not text")
    text = as_text(value)
    if len(text) > MAX_TEXT:
        raise BadValue(f"the text has {len(text):,} characters, and a field holds {MAX_TEXT:,}")
    return text


def _boolean(value: Any, _: TableField) -> bool:
    if (truth := _TRUTHS.get(as_text(value).strip().lower())) is None:
        raise BadValue(f"{quoted(value)} is neither true nor false")
    return truth


def _date(value: Any, _: TableField) -> str:
    text = as_text(value).strip()
    if _DAY.fullmatch(text):
        try:
            return date.fromisoformat(text).isoformat()
        except ValueError:
            raise BadValue(f"{quoted(value)} is not a day of the calendar") from None
    if (instant := moments.instant(text)) is None:
        raise BadValue(f"{quoted(value)} is not a date, such as 2027-03-01 or 2027-03-01T09:00:00Z")
    return moments.rfc3339(instant)


def _url(value: Any, field: TableField) -> str:
    text = _text(value, field).strip()
    if _URL.match(text) and text.isprintable():
        return text
    raise BadValue(f"{quoted(value)} is not a URL that starts with https:// or http://")


def _choice(value: Any, field: TableField) -> str:
    if (option := field.options.get(as_text(value).strip().casefold())) is None:
        options = jsontext.printable(", ".join(field.options.values()), 200)
        raise BadValue(f"{quoted(value)} is not one of the options: {options}")
    return option


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = value.ids if isinstance(value, Names) else re.split("[,;]", value)
    items = value if isinstance(value, list) else [value]
    if len(items) > MAX_ITEMS:
        raise BadValue(f"it has {len(items):,} items, and a field holds {MAX_ITEMS:,}")
    return items


def _keys(value: Any, _: TableField) -> list[str]:
    keys = (item.get("id", item) if isinstance(item, Mapping) else item for item in _items(value))
    return list(dict.fromkeys(filter(None, (_text(key, _).strip() for key in keys))))


def _link(value: Any, field: TableField) -> list[str]:
    ids = _keys(value, field)
    if wrong := [id for id in ids if not ID.fullmatch(id)]:
        raise BadValue(f"{quoted(wrong[0])} is not the id of a record in {field.link}")
    return ids


def _attachments(value: Any, field: TableField) -> list[File | str]:
    """New files, and the ids of those to keep."""
    return [
        each
        for item in _items(value)
        for each in ([item] if isinstance(item, File) else _keys([item], field))
    ]


_RULES: dict[str, Callable[[Any, TableField], Any]] = {
    "text": _text,
    "number": lambda value, _: number(value),
    "boolean": _boolean,
    "date": _date,
    "url": _url,
    "choice": _choice,
    "link": _link,
    "people": _keys,
    "attachment": _attachments,
}
