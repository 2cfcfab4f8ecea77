"""Which records a list shows, and in what order. It is worked out here because numbers are exact decimals."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from firelane_api.errors import unacceptable
from firelane_contracts import moments
from firelane_contracts.definitions.tables import LISTS, Table, TableField
from firelane_contracts.fields.records import BadValue, Values, seq_of
from firelane_contracts.fields.values import as_text, is_empty, parse
from firelane_store.records.reading import Page

NamesById = Mapping[str, str]
Test = Callable[[Any, NamesById], bool]
Key = tuple[bool, Any, int]
"""What a record is sorted by. It ends with its `seq`."""

_FILTER = re.compile(r"(.+?)(!=|<=|>=|[=<>~])(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SORTED_CHARACTERS = 100


class Query(NamedTuple):
    filters: Sequence[str] = ()
    search: str | None = None
    sort: str | None = None


class Selection:
    """Raises Unacceptable."""

    def __init__(self, table: Table, query: Query) -> None:
        self._table = table
        self._words = (query.search or "").casefold().split()
        self._searched = [name for name, field in table.fields.items() if field.kind != "boolean"]
        self._used = self._searched.copy() if self._words else []
        self._tests = [self._filter(text) for text in query.filters]
        sort = query.sort or "created_at"
        self.descending = sort.startswith("-")
        sort = sort.removeprefix("-")
        self.sorted_by = None if sort == "created_at" and not table.named(sort) else self._field("sort", sort)
        self.keeps_all = not (self._tests or self._words)
        self.needs_names = any(table.fields[name].kind in ("link", "people") for name in self._used)

    def matching(self, page: Page, names: NamesById) -> Sequence[int]:
        """The numbers of the page's records that pass."""
        numbers: Sequence[int] = range(len(page.values))
        for name, test in self._tests:
            numbers = [n for n in numbers if test(page.values[n][name], names)]
        if self._words:
            texts = {n: self._text(page.values[n], names) for n in numbers}
            for word in self._words:
                own = seq_of(word)
                numbers = [n for n in numbers if word in texts[n] or page.seqs[n] == own]
        return numbers

    def keys(self, page: Page, numbers: Sequence[int], names: NamesById) -> list[Key]:
        """Empty values come last in both directions."""
        seqs, name, descending = page.seqs, self.sorted_by, self.descending
        if name is None:
            return [(False, 0, seqs[n]) for n in numbers]
        rank, values = _ranking(self._table.fields[name], _SORTED_CHARACTERS), page.values
        return [
            (not descending, 0, seqs[n])
            if is_empty(value := values[n][name])
            else (descending, rank(value, names), seqs[n])
            for n in numbers
        ]

    def _text(self, values: Values, names: NamesById) -> str:
        text = ""
        for name in self._searched:
            if (value := values[name]) is not None:
                text += f"{text_of(value, names) if type(value) is list else value!s}\n"
        return text.casefold()

    def _field(self, argument: str, typed: str) -> str:
        if (name := self._table.named(typed.strip())) is None:
            raise unacceptable(argument, self._table.lacks(typed))
        self._used.append(name)
        return name

    def _filter(self, text: str) -> tuple[str, Test]:
        if not (parts := _FILTER.fullmatch(text)):
            raise unacceptable("filter", "write a field, one of = != < <= > >= ~ and a value, as in stock<5")
        name = self._field("filter", parts[1])
        try:
            return name, _test(self._table.fields[name], parts[2], parts[3].strip())
        except BadValue as error:
            raise unacceptable("filter", f"{name}: {error}") from None


def text_of(value: Any, names: NamesById) -> str:
    if isinstance(value, list):
        return ", ".join(
            item["filename"] if isinstance(item, dict) else names.get(item, item) for item in value
        )
    return as_text(value)


def _test(field: TableField, sign: str, text: str) -> Test:
    lowered = text.casefold()
    if sign == "~":
        return lambda value, names: lowered in text_of(value, names).casefold()
    if sign == "!=":
        equal = _test(field, "=", text)
        return lambda value, names: not equal(value, names)
    if not text:
        if sign != "=":
            raise BadValue(f"{sign} needs a value")
        return lambda value, _: is_empty(value) or value is False
    if field.kind in LISTS and sign == "=":
        return lambda value, names: any(i == text or text_of([i], names).casefold() == lowered for i in value)
    compare, rank = _ORDERS.get(sign, operator.eq), _ranking(field)
    wanted = lowered if field.kind in LISTS else rank(parse(field, text), {})
    return lambda value, names: not is_empty(value) and compare(rank(value, names), wanted)


def _ranking(field: TableField, characters: int | None = None) -> Callable[[Any, NamesById], Any]:
    """What the field's values are compared by."""
    if field.kind == "date":
        return lambda value, _: _milliseconds(value)
    if options := field.choice:
        return lambda value, _: options.index(value)
    if field.kind in ("number", "boolean"):
        return lambda value, _: value
    return lambda value, names: text_of(value, names).casefold()[:characters]


@lru_cache(maxsize=4096)
def _milliseconds(date: str) -> int:
    return round((moments.instant(date) or 0) * 1000)
