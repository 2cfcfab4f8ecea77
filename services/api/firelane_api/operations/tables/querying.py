"""Which records a list shows, and in what order. It is worked out here because numbers are exact decimals."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from firelane_api.errors import unacceptable
from firelane_contracts import moments
from firelane_contracts.definitions.tables import LISTS, Table, TableField
from firelane_contracts.fields.records import BadValue, Record
from firelane_contracts.fields.values import as_text, is_empty, parse

NamesById = Mapping[str, str]
Test = Callable[[Record, NamesById], bool]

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
        self._used: list[str] = list(table.fields) if query.search else []
        self._tests = [self._filter(text) for text in query.filters]
        self._words = (query.search or "").casefold().split()
        sort = query.sort or "created_at"
        self.descending = sort.startswith("-")
        sort = sort.removeprefix("-")
        self.sorted_by = None if sort == "created_at" and not table.named(sort) else self._field("sort", sort)
        self.keeps_all = not (self._tests or self._words)
        self.needs_names = any(table.fields[name].kind in ("link", "people") for name in self._used)

    def matches(self, record: Record, names: NamesById) -> bool:
        if self._words:
            texts = (text_of(value, names) for value in record.fields.values() if not isinstance(value, bool))
            whole = "\n".join(texts).casefold()
            if not all(word in whole or word == record.id for word in self._words):
                return False
        return all(test(record, names) for test in self._tests)

    def key(self, record: Record, names: NamesById) -> list[Any]:
        """Empty values come last in both directions."""
        if self.sorted_by is None:
            return [False, 0, record.id]
        value = record.fields[self.sorted_by]
        if is_empty(value):
            return [not self.descending, 0, record.id]
        rank = _comparable(self._table.fields[self.sorted_by], value, names)
        return [self.descending, rank[:_SORTED_CHARACTERS] if isinstance(rank, str) else rank, record.id]

    def _field(self, argument: str, typed: str) -> str:
        if (name := self._table.named(typed.strip())) is None:
            raise unacceptable(argument, self._table.lacks(typed))
        self._used.append(name)
        return name

    def _filter(self, text: str) -> Test:
        if not (parts := _FILTER.fullmatch(text)):
            raise unacceptable("filter", "write a field, one of = != < <= > >= ~ and a value, as in stock<5")
        name = self._field("filter", parts[1])
        try:
            test = _test(self._table.fields[name], parts[2], parts[3].strip())
        except BadValue as error:
            raise unacceptable("filter", f"{name}: {error}") from None
        return lambda record, names: test(record.fields[name], names)


def text_of(value: Any, names: NamesById) -> str:
    if isinstance(value, list):
        return ", ".join(
            item["filename"] if isinstance(item, dict) else names.get(item, item) for item in value
        )
    return as_text(value)


def _test(field: TableField, sign: str, text: str) -> Callable[[Any, NamesById], bool]:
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
    wanted = lowered if field.kind in LISTS else _comparable(field, parse(field, text), {})
    compare = _ORDERS.get(sign, operator.eq)
    return lambda value, names: not is_empty(value) and compare(_comparable(field, value, names), wanted)


def _comparable(field: TableField, value: Any, names: NamesById) -> Any:
    if field.kind == "date":
        return round((moments.instant(value) or 0) * 1000)
    if field.choice:
        return field.choice.index(value)
    return value if field.kind in ("number", "boolean") else text_of(value, names).casefold()
