"""Which record a row is for. Only keys and ids are held, never the rows."""

from collections.abc import Iterable
from typing import Any

from firelane_api.operations.tables.importing.options import BadFile, ImportOptions
from firelane_api.operations.tables.importing.sheet import RECORD_ID, Sheet
from firelane_contracts.definitions.tables import LISTS, Table
from firelane_contracts.fields.records import BadValue, Record
from firelane_contracts.fields.values import quoted


class Matching:
    def __init__(self, table: Table, sheet: Sheet, options: ImportOptions) -> None:
        """Raises BadFile."""
        self.key = _key(table, sheet, options)
        self.unmatched: dict[str, None] = {}
        """The ids of the records that no row so far is for."""
        self.locked: dict[str, Record] = {}
        self._ids: dict[Any, str | None] = {}
        self._lines: dict[Any, int] = {}

    def learn(self, records: Iterable[Record]) -> None:
        for record in records:
            self.unmatched[record.id] = None
            if record.locked:
                self.locked[record.id] = record
            if self.key:
                key = record.id if self.key == RECORD_ID else _tidy(record.fields[self.key])
                self._ids[key] = None if key in self._ids else record.id

    def match(self, line: int, values: dict[str, Any]) -> str | None:
        """The record's id, or None for a new one. Takes the id column out of `values`. Raises BadValue."""
        key = _tidy(values.get(self.key or ""))
        values.pop(RECORD_ID, None)
        if self.key is None or (self.key == RECORD_ID and not key):
            return None
        if key is None:
            raise BadValue(f"{self.key}: it is the key, and is empty")
        if (first := self._lines.setdefault(key, line)) != line:
            raise BadValue(f"the key {quoted(key)} is also on line {first}")
        if (id := self._ids.get(key)) is None:
            if key in self._ids:
                raise BadValue(f"more than one record has the key {quoted(key)}")
            return None
        self.unmatched.pop(id, None)
        if (locked := self.locked.get(id)) and locked.fields != locked.fields | values:
            raise BadValue(f"the record {quoted(locked.name)} is locked against changes")
        return id


def _tidy(key: Any) -> Any:
    return key.strip() if isinstance(key, str) else key


def _key(table: Table, sheet: Sheet, options: ImportOptions) -> str | None:
    if options.mode == "append":
        if options.key:
            raise BadFile("A key is for the modes update and replace; append adds every row.")
        return None
    if options.key is None or (options.key == "id" and not table.named("id")):
        if RECORD_ID in sheet.columns:
            return RECORD_ID
        if options.mode == "update" or options.key:
            raise BadFile(
                "The file has no id column. Set the option key to the field that identifies a record."
            )
        return None
    if (name := table.named(options.key)) is None:
        raise BadFile(f"key: {table.lacks(options.key)}")
    if name not in sheet.columns or table.fields[name].kind in LISTS:
        raise BadFile(f"The key {name!r} must be a column of the file, and hold one value.")
    return name
