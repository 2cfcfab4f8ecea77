"""Postgres through asyncpg."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable
from typing import Concatenate

import asyncpg
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError, InterfaceError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import create_async_engine

from firelane_platform.database import P, T
from firelane_platform.outage import Unavailable

# SQLSTATE: serialization failure, deadlock, and a row that another transaction inserted after we looked.
_CONFLICTS = ("40001", "40P01", "23505")
# Connection, read-only standby, sign-in, no such database, resources, lock timeout, shutdown, I/O, and
# a table that `firelane migrate` has yet to create.
_OUTAGES = ("08", "25006", "25P03", "28", "3D", "53", "55P03", "57", "58", "42P01")
_ATTEMPTS = 5
_STATEMENT_SECONDS = 10
# For what takes a server no work: accepting a connection, and BEGIN.
_SILENCE_SECONDS = 3
_SERVER_SETTINGS = {
    "application_name": "firelane",
    # A frozen process must not keep its row locks from those who take over its work.
    "idle_in_transaction_session_timeout": "5s",
    # The hot tables go from empty to large in seconds, and a plan cached while they were empty scans them.
    "enable_seqscan": "off",
    "jit": "off",
}
# That timeout misses a client that went silent between preparing a statement and running it, which Postgres
# counts as active. So the other clients end its session. A client also ends those that it hung up on, or
# each that was waiting for a lock would in turn get it and keep it for the whole timeout.
_END_ABANDONED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'firelane' AND datname = current_database() AND usename = current_user
      AND (state = 'active' AND wait_event = 'ClientRead' AND state_change < now() - interval '5 seconds'
           OR pid = ANY(:dropped) AND pid <> pg_backend_pid())
""")
_TIDY_SECONDS = 2


class PostgresDatabase:
    def __init__(
        self, url: str, pool_size: int, statement_seconds: float | None = _STATEMENT_SECONDS
    ) -> None:
        async def connect() -> asyncpg.Connection:
            # asyncpg reads the URL itself, so libpq's parameters (sslmode, several hosts) work.
            connection = await asyncpg.connect(
                url.replace("+asyncpg://", "://", 1),
                timeout=_SILENCE_SECONDS,
                command_timeout=statement_seconds,
                server_settings=_SERVER_SETTINGS,
            )
            self._connections.add(connection)
            return connection

        self._connections: weakref.WeakSet[asyncpg.Connection] = weakref.WeakSet()
        self._dropped: set[int] = set()
        self._tidying: asyncio.Task[None] | None = None
        self._tidy_at = time.monotonic() + _TIDY_SECONDS
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=connect,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=_STATEMENT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = float("inf")
            self._tidying = asyncio.create_task(self._end_abandoned())
        attempt = 0
        while True:
            attempt += 1
            committing = False
            try:
                async with self._engine.begin() as connection:
                    driver = (await connection.get_raw_connection()).driver_connection
                    watch = asyncio.get_running_loop().call_later(
                        _SILENCE_SECONDS, self._expect_begun, driver
                    )
                    try:
                        result = await connection.run_sync(work, *args, **kwargs)
                    finally:
                        watch.cancel()
                    committing = True
                return result
            except (DBAPIError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
                cause = getattr(error, "orig", error)
                state = getattr(cause, "sqlstate", None) or ""
                dropped = getattr(error, "connection_invalidated", False)
                # A pooled connection that died while idle says nothing about the server as it is now.
                stale = dropped and attempt == 1 and not committing
                if stale or (state in _CONFLICTS and attempt < _ATTEMPTS):
                    await asyncio.sleep(0.005 * attempt)
                elif dropped or state.startswith((*_OUTAGES, "40")) or _is_closed(error):
                    raise Unavailable(f"Postgres: {cause}") from None
                else:
                    raise
            except (OSError, PoolTimeout) as error:
                if isinstance(error, TimeoutError):
                    self._hang_up()
                raise Unavailable(f"Postgres: {str(error) or 'no answer in time'}") from None

    read = write

    async def close(self) -> None:
        if self._tidying:
            self._tidying.cancel()
            await asyncio.wait([self._tidying])
        await self._engine.dispose()

    async def _end_abandoned(self) -> None:
        dropped = list(self._dropped)
        try:
            with contextlib.suppress(Unavailable, DBAPIError):
                await self.write(
                    lambda connection: connection.execute(_END_ABANDONED, {"dropped": dropped}).close()
                )
                self._dropped.difference_update(dropped)
        finally:
            self._tidy_at = time.monotonic() + _TIDY_SECONDS

    def _expect_begun(self, connection: asyncpg.Connection) -> None:
        if not connection.is_closed() and not connection.is_in_transaction():
            self._hang_up()

    def _hang_up(self) -> None:
        """What silenced one connection has likely silenced all, and each would take a timeout to find out."""
        for connection in list(self._connections):
            if not connection.is_closed():
                self._dropped.add(connection.get_server_pid())
                connection.terminate()


def _is_closed(error: Exception) -> bool:
    return isinstance(error, InterfaceError | asyncpg.InterfaceError) and "closed" in str(error)
