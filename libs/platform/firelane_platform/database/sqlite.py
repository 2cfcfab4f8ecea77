"""SQLite with one writer, whose transactions share a commit.

Statements run on the event loop and only the commit goes to a thread: sqlite3 gives up the interpreter
lock for every row, and a thread that has to win it back from a busy loop waits milliseconds each time.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, cast

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from firelane_platform.batching import Batcher
from firelane_platform.database import P, T
from firelane_platform.outage import Unavailable

Work = Callable[[Connection], Any]

_READERS = 3
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "temp_store=MEMORY",
    "busy_timeout=2000",
    "wal_autocheckpoint=4000",
    "journal_size_limit=67108864",
)
_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _classify(error: Exception) -> Exception:
    cause = error.orig if isinstance(error, DBAPIError) else error
    if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _OUTAGES:
        return Unavailable(f"SQLite: {cause}")
    return error


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            connect_args={"check_same_thread": False},
        )
        event.listen(self._engine, "connect", _configure)
        self._writer = self._engine.connect()
        self._driver = cast(sqlite3.Connection, self._writer.connection.driver_connection)
        self._driver.execute("PRAGMA cache_size=-16000")
        self._writes: Batcher[Work, Any] = Batcher(self._write_together, most=64)
        self._committer = ThreadPoolExecutor(1, "sqlite-commit")
        self._readers = ThreadPoolExecutor(_READERS, "sqlite-read")

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return cast(T, await self._writes.submit(lambda connection: work(connection, *args, **kwargs)))

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def in_snapshot() -> T:
            with self._engine.connect() as connection:
                driver = cast(sqlite3.Connection, connection.connection.driver_connection)
                driver.execute("BEGIN")
                try:
                    return work(connection, *args, **kwargs)
                finally:
                    driver.rollback()

        try:
            return await asyncio.get_running_loop().run_in_executor(self._readers, in_snapshot)
        except (DBAPIError, sqlite3.Error) as error:
            raise _classify(error) from None

    async def close(self) -> None:
        await self._writes.drain()
        self._readers.shutdown()
        self._committer.shutdown()
        self._writer.close()
        self._engine.dispose()

    async def _write_together(self, batch: list[Work]) -> list[Any]:
        try:
            self._driver.execute("BEGIN IMMEDIATE")
            results = [self._attempt(work) for work in batch]
            await asyncio.get_running_loop().run_in_executor(self._committer, self._driver.commit)
        except Exception as error:
            self._driver.rollback()
            raise _classify(error) from None
        return results

    def _attempt(self, work: Work) -> Any:
        self._driver.execute("SAVEPOINT work")
        try:
            result = work(self._writer)
        except Exception as error:
            # A full disk or an I/O error can undo the whole transaction, and the others' work with it.
            if not self._driver.in_transaction:
                raise
            self._driver.execute("ROLLBACK TO work")
            result = _classify(error)
        self._driver.execute("RELEASE work")
        return result
