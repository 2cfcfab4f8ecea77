"""One interface over SQLite and Postgres.

A transaction is a plain function of a connection. It cannot await, which keeps it short, and it may be
run again after a conflict, so it changes nothing outside the database and returns what it decided.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from sqlalchemy import Connection

P = ParamSpec("P")
T = TypeVar("T")


class Database(Protocol):
    async def write(
        self, work: "Callable[Concatenate[Connection, P], T]", /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` in a transaction and return once that is durable.

        Raises Unavailable when the database is away or full; the commit may have happened even so.
        On SQLite `work` runs on the event loop: keep it to milliseconds.
        """

    async def read(
        self, work: "Callable[Concatenate[Connection, P], T]", /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` on committed data without holding up writers. Raises Unavailable."""

    async def close(self) -> None: ...
