"""Asking a thing once, in a transaction that many steps share and that changes no definition."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import cast

from sqlalchemy import Connection

from firelane_platform.database import T


@contextlib.contextmanager
def steady(connection: Connection) -> Iterator[None]:
    """No part of the transaction may be rolled back meanwhile."""
    # Taken now: a connection that has dropped raises when it is asked for its info.
    info = connection.info
    info[steady] = {}
    try:
        yield
    finally:
        info.pop(steady, None)


def once(connection: Connection, key: Hashable, ask: Callable[[], T]) -> T:
    """Outside `steady`, it asks each time."""
    known = connection.info.get(steady, {})
    if key not in known:
        known[key] = ask()
    return cast(T, known[key])


def revise(connection: Connection, key: Hashable, answer: object) -> None:
    connection.info.get(steady, {})[key] = answer


def forget(connection: Connection) -> None:
    connection.info.get(steady, {}).clear()
