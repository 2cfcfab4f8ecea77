"""The rows of a CSV file, however a spreadsheet saved it."""

import codecs
import contextlib
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

from firelane_api.operations.tables.importing.options import BadFile
from firelane_contracts.definitions.tables import Table, folded
from firelane_contracts.fields.spellings import unescaped

RECORD_ID = "~id"
"""Stands for the column of record ids. No field can have this name."""

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_LINE_CHARACTERS = 2**21
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_FENCE = re.compile(r"```[a-z]*")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Row(NamedTuple):
    line: int
    cells: list[str]


def id_heading(table: Table) -> str:
    return next(heading for heading in ("id", "record id", RECORD_ID) if not table.named(heading))


def encoding_of(file: IO[bytes]) -> str:
    """Reads the whole file. Raises BadFile."""
    file.seek(0)
    start = file.read(4)
    if start.startswith(_WORKBOOKS):
        raise BadFile("This is a workbook or an archive. Save the sheet as CSV.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start:
        raise BadFile("This is not UTF-8 text. If it is CSV, set the option encoding, such as to utf-16-le.")
    file.seek(0)
    decoder, plain = codecs.getincrementaldecoder("utf-8")(), True
    try:
        while chunk := file.read(2**20):
            plain &= decoder.decode(chunk).isascii()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        # After UTF-8 that is more than ASCII, this is damage, which reading it will point at.
        return "cp1252" if plain and error.object[: error.start].isascii() else "utf-8"
    return "utf-8"


class Sheet:
    """The header is the row, among the first few, that names the most fields. All raise BadFile."""

    def __init__(self, file: IO[bytes], table: Table, encoding: str) -> None:
        self._table, self._encoding = table, encoding
        try:
            self._text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
        except (LookupError, ValueError):
            raise BadFile(f"{encoding[:40]!r} is not an encoding, such as utf-8 or cp1252.") from None
        declared = _DECLARED.fullmatch(next(self._lines(), ""))
        candidates = [
            (d, row) for d in (declared[1] if declared else _DELIMITERS) for row in self._opening(d)
        ]
        if not candidates:
            raise BadFile("The file has no rows.")
        self.delimiter, self.header = max(candidates, key=lambda one: (self._score(one[1]), -one[1].line))
        if not self._score(self.header):
            raise BadFile(f"No header was found: it must name some of the fields {', '.join(table.fields)}.")
        self.columns = [self._column(cell) for cell in self.header.cells]
        """For each, its field, RECORD_ID or None."""
        self.titles = sum(
            d == self.delimiter and row.line < self.header.line for d, row in candidates
        ) - bool(declared)

    def rows(self) -> Iterator[Row]:
        """From the start again, on each call."""
        return (row for row in self._rows(self.delimiter) if row.line > self.header.line)

    def _column(self, heading: str) -> str | None:
        heading = unescaped(heading).strip()
        return self._table.named(heading) or (
            RECORD_ID if folded(heading) == id_heading(self._table) else None
        )

    def _score(self, row: Row) -> int:
        return len({self._column(cell[:200]) for cell in row.cells} - {None})

    def _opening(self, delimiter: str) -> Iterator[Row]:
        # With the wrong delimiter, quotes look misplaced. A true fault is met again when the rows are read.
        with contextlib.suppress(BadFile):
            yield from islice(self._rows(delimiter), _HEADER_WITHIN)

    def _rows(self, delimiter: str) -> Iterator[Row]:
        reader, line = csv.reader(self._lines(), delimiter=delimiter, skipinitialspace=True, strict=True), 1
        try:
            for cells in reader:
                fence = len(cells) == 1 and _FENCE.fullmatch(cells[0])
                if not fence and any(cell.strip(" \t\x1a") for cell in cells):
                    yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise BadFile(
                f"Line {line} has a misplaced or unclosed quote, or a cell too long ({error})."
            ) from None

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        number = 0
        try:
            while line := self._text.readline(_LINE_CHARACTERS):
                if len(line) == _LINE_CHARACTERS:
                    raise BadFile(f"Line {number + 1} has more than {_LINE_CHARACTERS:,} characters.")
                # Bytes that did not decode have become surrogates, which do not encode.
                line.encode()
                number += 1
                yield line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError:
            raise BadFile(
                f"Line {number + 1} is not valid {self._encoding}; see the option encoding."
            ) from None
