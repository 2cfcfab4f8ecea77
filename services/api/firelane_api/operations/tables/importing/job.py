"""One import, from the first look at its file to the last batch."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field, replace
from typing import IO, Any

from sqlalchemy import Connection, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.tables.directory import directories
from firelane_api.operations.tables.importing.cells import Cells
from firelane_api.operations.tables.importing.matching import Matching
from firelane_api.operations.tables.importing.options import BadFile, ImportOptions
from firelane_api.operations.tables.importing.sheet import Row, Sheet, encoding_of
from firelane_api.operations.tables.rebuilds import BadRow
from firelane_api.operations.tables.scanning import pages
from firelane_contracts import jsontext
from firelane_contracts.fields.records import Author, BadValue, Edit, Record, Refusal
from firelane_contracts.fields.values import quoted
from firelane_platform.database.sql import among
from firelane_store.records import reading, rebuilding, shapes, writing
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.records import record_refs

MOST_ROWS = 1_000_000
_BATCH_ROWS = 200
_BATCH_CHARACTERS = 200_000
_NAMED_ROWS = 100
_REPORT_SECONDS = 0.25
_STAGES = {"reading": (0, 5), "checking": (5, 35), "writing": (40, 59)}
"""Where each starts, and how much of the whole it is, in percent."""

Ready = tuple[int, str | None, dict[str, Any]]
"""A row's line, the record that it is for if there is one, and its values."""


@dataclass
class Tally:
    stage: str = "reading"
    percent: int = 0
    rows: int = 0
    line: int = 0
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    bad: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None


class Job:
    """It runs on the event loop, a few milliseconds at a time."""

    def __init__(
        self,
        context: Context,
        caller: Caller,
        table: StoredTable,
        file: IO[bytes],
        options: ImportOptions,
        id: str,
    ) -> None:
        self._context, self._caller, self._table = context, caller, table
        self._file, self._size, self._options, self._id = file, file.tell(), options, id
        self._author = Author(f"Import · {caller.name}", quiet=not options.fire_triggers)
        self._reported = time.monotonic()
        self.tally = Tally()

    async def run(self) -> None:
        """Raises BadFile before anything is written. Raises Refusal if the table changes under it."""
        await self._prepare()
        with tempfile.TemporaryFile() as checked:
            await self._check(checked)
            if self._options.dry_run:
                return
            self.tally.stage, size = "writing", checked.tell()
            checked.seek(0)
            for batch in checked:
                self._advance(checked.tell() / size)
                self.tally = await self._context.store.write(self._write, jsontext.loads(batch, ours=True))
        for ids in self._doomed():
            while await self._context.store.write(
                writing.unlink, self._table, ids, self._author, _BATCH_ROWS
            ):
                await self._report()
            self.tally = await self._context.store.write(self._delete, ids)

    async def _prepare(self) -> None:
        definition, options = self._table.definition, self._options
        encoding = options.encoding or await asyncio.to_thread(encoding_of, self._file)
        self._sheet = Sheet(self._file, definition, encoding)
        present = {name: field for name, field in definition.fields.items() if name in self._sheet.columns}
        known = await directories(self._context, self._caller, present)
        self._cells = Cells(definition, self._sheet, options, known)
        self.tally.notes = self._cells.notes
        if encoding == "cp1252" and not options.encoding:
            self.tally.notes.append(
                "The file is not UTF-8, and was read as Windows-1252; see the option encoding."
            )
        self._matching = Matching(definition, self._sheet, options)
        if options.mode != "append":
            async for page in pages(self._context, self._table):
                self._matching.learn(page)
                await self._report()
        async for rows in self._batches("reading"):
            self._cells.study(rows)
            self.tally.rows += len(rows)
            if self.tally.rows > MOST_ROWS:
                raise BadFile(f"A file may have at most {MOST_ROWS:,} rows.")

    async def _check(self, checked: IO[bytes]) -> None:
        """Writes a line of `Ready` rows to `checked` for each batch, so that no cell is parsed twice."""
        tally, options, replacing = self.tally, self._options, self._options.mode == "replace"
        new = 0
        async for rows in self._batches("checking"):
            if ready := [one for row in rows if (one := self._ready(row))]:
                checked.write(jsontext.dumps(ready) + b"\n")
                new += sum(id is None for _, id, _ in ready)
        # Replacing would delete the record of a skipped row.
        if tally.bad and (replacing or not options.skip_bad_rows):
            way = "" if replacing else " The option skip_bad_rows imports the others."
            raise BadFile(
                f"{tally.bad:,} of {tally.rows:,} rows cannot be read, so nothing was imported.{way}"
            )
        if replacing:
            await self._check_deletions()
        if options.dry_run:
            tally.created, tally.updated = new, tally.rows - tally.bad - new
            tally.deleted = sum(map(len, self._doomed()))

    async def _check_deletions(self) -> None:
        matching = self._matching
        if not self.tally.rows and matching.unmatched:
            raise BadFile("The file has a header and no rows, so replacing would delete every record.")
        if locked := [record.name for id, record in matching.locked.items() if id in matching.unmatched]:
            raise BadFile(f"Replacing would delete the locked record {quoted(locked[0])}.")
        for ids in self._doomed() if matching.key is None else ():
            if await self._context.store.read(_any_linked, ids):
                raise BadFile(
                    "Replacing every record would break the links to them. Set the option key to keep them."
                )

    def _ready(self, row: Row) -> Ready | None:
        try:
            values = self._cells.values(row)
            # Most rows are too short to be worth measuring.
            if sum(map(len, row.cells)) > shapes.MAX_BYTES // 10:
                shapes.packed(Record("", "", values))
            return row.line, self._matching.match(row.line, values), values
        except BadValue as error:
            self.tally.bad += 1
            if self.tally.bad <= _NAMED_ROWS:
                self.tally.bad_rows.append({"line": row.line, "message": str(error)})
            return None

    def _write(self, connection: Connection, rows: list[Ready]) -> Tally:
        tally, started = replace(self.tally, line=rows[-1][0]), time.time()
        writing.take_turn(connection)
        if shapes.current(connection, self._table).version != self._table.version:
            raise Refusal("The table was changed during the import")
        if new := [values for _, id, values in rows if id is None]:
            tally.created += len(writing.insert(connection, self._table, new, self._author))
        if edits := {id: Edit(values) for _, id, values in rows if id is not None}:
            after = writing.update(connection, self._table, edits, self._author)
            changed = sum(record.updated_at >= started for record in after)
            tally.updated, tally.unchanged = tally.updated + changed, tally.unchanged + len(after) - changed
        return self._save(connection, tally)

    def _delete(self, connection: Connection, ids: list[str]) -> Tally:
        gone = writing.delete(
            connection, self._table, reading.get_many(connection, self._table, ids), self._author
        )
        return self._save(connection, replace(self.tally, deleted=self.tally.deleted + len(gone)))

    def _save(self, connection: Connection, tally: Tally) -> Tally:
        if not rebuilding.advance(connection, self._table, self._id, asdict(tally)):
            raise Refusal("The import stood still for so long that it was given up")
        self._reported = time.monotonic()
        return tally

    def _doomed(self) -> list[list[str]]:
        ids = list(self._matching.unmatched) if self._options.mode == "replace" else []
        return [ids[start : start + _BATCH_ROWS] for start in range(0, len(ids), _BATCH_ROWS)]

    async def _batches(self, stage: str) -> AsyncIterator[list[Row]]:
        rows: list[Row] = []
        self.tally.stage, size = stage, 0
        for row in self._sheet.rows():
            rows.append(row)
            size += sum(map(len, row.cells))
            if len(rows) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
                yield rows
                rows, size = [], 0
                self._advance(self._file.tell() / self._size)
                await self._report()
        if rows:
            yield rows

    def _advance(self, part: float) -> None:
        start, share = _STAGES[self.tally.stage]
        self.tally.percent = start + int(share * part)

    async def _report(self) -> None:
        if self._options.dry_run or time.monotonic() < self._reported + _REPORT_SECONDS:
            await asyncio.sleep(0)
        else:
            await self._context.store.write(self._save, self.tally)


def _any_linked(connection: Connection, ids: list[str]) -> bool:
    return (
        connection.execute(select(record_refs).where(among(record_refs.c.target, ids)).limit(1)).first()
        is not None
    )
