"""Lists, a page at a time. A cursor is the key of the last item, so a page costs the same at any depth."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select
from typing_extensions import TypedDict

from firelane_api.errors import unacceptable

MOST_ITEMS = 1000

T = TypeVar("T")


class Page(TypedDict, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Window(NamedTuple):
    limit: int = 100
    cursor: str | None = None

    def number(self, most: int = 2**63 - 1) -> int:
        """What a list that runs from high keys to low has yet to go below."""
        if self.cursor is None:
            return most
        if not (self.cursor.isdecimal() and len(self.cursor) < 20 and int(self.cursor) <= most):
            raise unacceptable("cursor", "this is not a next_cursor of this list")
        return int(self.cursor)

    def by_name(
        self, connection: Connection, query: Select[*tuple[Any, ...]], name: ColumnElement[Any]
    ) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
        return self._cut(connection, query.where(name > (self.cursor or "")).order_by(name), name)

    def newest_first(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        key: ColumnElement[Any],
        most: int = 2**63 - 1,
    ) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
        return self._cut(connection, query.where(key < self.number(most)).order_by(key.desc()), key)

    def _cut(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: ColumnElement[Any]
    ) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
        rows = connection.execute(query.limit(self.limit + 1)).all()
        if len(rows) <= self.limit:
            return rows, None
        return rows[:-1], str(rows[-2]._mapping[key])
