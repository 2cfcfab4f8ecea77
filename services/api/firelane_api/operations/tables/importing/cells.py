"""From the cells of a row to the values of a record."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from firelane_api.operations.tables.directory import Directory
from firelane_api.operations.tables.importing.options import BadFile, ImportOptions
from firelane_api.operations.tables.importing.sheet import RECORD_ID, Row, Sheet
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields import spellings
from firelane_contracts.fields.records import BadValue
from firelane_contracts.fields.values import parse, quoted

_TOTALS = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_EVIDENCE: dict[str, Callable[[str], str | None]] = {
    "number": spellings.mark_shown_by,
    "date": spellings.order_shown_by,
}


class Cells:
    """Give every row to `study` before asking for `values`: one 31/12 settles all the 01/02 in its column."""

    def __init__(
        self, table: Table, sheet: Sheet, options: ImportOptions, known: Mapping[str, Directory]
    ) -> None:
        """Raises BadFile."""
        self._table, self._sheet, self._known = table, sheet, known
        self._given = {"number": options.decimal, "date": options.dates}
        self._kinds = {name: table.fields[name].kind for name in sheet.columns if name in table.fields}
        self._last_line = 0
        self._shown: dict[str, str] = {}
        self._readers: dict[int, Callable[[str], Any]] = {}
        self.notes: list[str] = []
        self._check_header(options.skip_unknown_columns)

    def study(self, rows: Iterable[Row]) -> None:
        open_columns = [
            (index, name, _EVIDENCE[self._kinds[name]])
            for index, name in enumerate(self._sheet.columns)
            if name and self._kinds.get(name) in _EVIDENCE and name not in self._shown
        ]
        for line, cells in rows:
            self._last_line = line
            for index, name, evidence in open_columns:
                if name not in self._shown and index < len(cells) and (shown := evidence(cells[index])):
                    self._shown[name] = shown

    def values(self, row: Row) -> dict[str, Any]:
        """Raises BadValue."""
        columns, headings = self._sheet.columns, self._sheet.header.cells
        cells = row.cells + [""] * (len(columns) - len(row.cells))
        values = {}
        for index, cell in enumerate(cells):
            name = columns[index] if index < len(columns) else None
            if name is not None and self._kinds.get(name) != "attachment":
                try:
                    values[name] = (self._readers.get(index) or self._reader(index, name))(cell)
                except BadValue as error:
                    raise BadValue(f"{name}: {error}") from None
            elif cell.strip() and (index >= len(headings) or not (headings[index].strip() or self._skipping)):
                raise BadValue(
                    f"{quoted(cell)} is in column {index + 1}, which has no heading; is a quote missing?"
                )
        if row.line == self._last_line and self._is_totals(cells):
            raise BadValue("this last row looks like totals; if it is a record, move it up")
        return values

    def _is_totals(self, cells: list[str]) -> bool:
        filled = [
            (self._kinds.get(name or ""), cell)
            for name, cell in zip(self._sheet.columns, cells, strict=False)
            if cell.strip()
        ]
        labels = [cell for kind, cell in filled if kind != "number"]
        return len(labels) == 1 < len(filled) and bool(_TOTALS.fullmatch(labels[0].strip()))

    def _reader(self, index: int, name: str) -> Callable[[str], Any]:
        if name == RECORD_ID:
            return str.strip
        field, plain = self._table.fields[name], self._plain(name)
        reader = self._readers[index] = lambda cell: parse(field, plain(spellings.unescaped(cell)))
        return reader

    def _plain(self, name: str) -> Callable[[str], Any]:
        kind = self._kinds[name]
        if name in self._known:
            return self._known[name].ids
        if kind not in _EVIDENCE:
            return str
        elsewhere = {shown for other, shown in self._shown.items() if self._kinds[other] == kind}
        way: Any = (
            self._given[kind] or self._shown.get(name) or (elsewhere.pop() if len(elsewhere) == 1 else None)
        )
        if kind == "date":
            return lambda cell: spellings.plain_date(cell, way)
        # Where commas part the cells, 1.234 is what it would be in JSON. Elsewhere it may well be a thousand.
        usual: Any = way or ("point" if self._sheet.delimiter == "," else None)
        return lambda cell: spellings.plain_number(cell, way if "," in cell else usual)

    def _check_header(self, skipping: bool) -> None:
        self._skipping = skipping
        sheet, line = self._sheet, self._sheet.header.line
        for heading, name in zip(sheet.header.cells, sheet.columns, strict=True):
            if name and sheet.columns.count(name) > 1:
                raise BadFile(f"Line {line} has more than one column for {quoted(heading)}.")
            if name is None and heading.strip() and not skipping:
                raise BadFile(
                    f"Line {line}: {self._table.lacks(heading)} (skip_unknown_columns leaves it out)"
                )
            if (name is None and heading.strip()) or self._kinds.get(name or "") == "attachment":
                self.notes.append(f"The column {quoted(heading)} was left out.")
        if sheet.titles:
            self.notes.append(f"The header is on line {line}, and what is above it was left out.")
