"""A record, what may be asked of it, and what became of it."""

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

Values = Mapping[str, Any]
ChangeKind = Literal["created", "updated", "deleted"]

NOTHING: Values = MappingProxyType({})
ID = re.compile(r"rec[0-7][0-9a-f]{15}")
"""The letters keep a spreadsheet from reading an id as a number."""


class Refusal(ValueError):
    """Nothing was written. The message is for the person who asked."""


class BadValue(Refusal):
    """The table has no such field, or the field cannot hold the value."""


class NoRecord(Refusal):
    pass


class Locked(Refusal):
    pass


class BelowZero(Refusal):
    pass


class Record(NamedTuple):
    id: str
    """Ids sort by the order in which records were made."""
    name: str
    fields: dict[str, Any]
    """Every field of the table. An empty one is None, False or []."""
    locked: bool = False
    updated_at: float = 0.0
    aside: Values = NOTHING
    """The values of removed fields, which return if their field does."""


class Author(NamedTuple):
    name: str
    depth: int = 0
    """How many automations in a row led to the change: 0 for a person."""
    run: str | None = None
    quiet: bool = False
    """The change is logged, and fires no record trigger."""
    traceparent: str | None = None

    @classmethod
    def automation(cls, name: str, depth: int, run: str, traceparent: str | None = None) -> "Author":
        return cls(f"Automation · {name}", depth, run, traceparent=traceparent)


class Edit(NamedTuple):
    """Each mapping is from a field's name, as typed, to a JSON value or rendered text."""

    set: Values = NOTHING
    increase: Values = NOTHING
    decrease: Values = NOTHING
    add: Values = NOTHING
    """Items to append to link, people and attachment fields."""
    remove: Values = NOTHING
    """The ids of items to take out of them."""
    never_below_zero: bool = False


class Change(NamedTuple):
    seq: int
    """Unique, and rising in the order of commits."""
    at: float
    kind: ChangeKind
    before: Record | None
    after: Record | None
    changed: tuple[str, ...]
    """The fields whose value differs."""
    author: Author

    @property
    def record(self) -> Record:
        """As it is after the change or, once deleted, as it last was."""
        record = self.after or self.before
        assert record is not None
        return record


def sides(changes: Iterable[Change]) -> list[Record]:
    return [side for change in changes for side in (change.before, change.after) if side]


def id_of(seq: int) -> str:
    return f"rec{seq:016x}"


def seq_of(id: str) -> int:
    """Zero, which no record has, for text that is not an id."""
    return int(id[3:], 16) if ID.fullmatch(id) else 0


def page_of(table: str, id: str) -> str:
    """The path of a record in the console."""
    return f"/tables/{table}/records/{id}"
