"""What a CSV file or a form calls a linked record or a person."""

import re
from typing import Self

from sqlalchemy import Connection, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.tables import finding
from firelane_api.operations.tables.scanning import pages
from firelane_contracts.definitions.tables import Table, TableField
from firelane_contracts.fields.records import ID, BadValue
from firelane_contracts.fields.values import quoted
from firelane_store import resources
from firelane_store.records import reading
from firelane_store.schema.organization import users

_SUGGESTED = 200
_SEPARATOR = re.compile("[,;]")


class Directory:
    def __init__(self, what: str) -> None:
        self._what = what
        self._labels: dict[str, str] = {}
        self._ids: dict[str, str | None] = {}
        """None for a name that several share."""

    @classmethod
    async def of(cls, context: Context, caller: Caller, field: TableField) -> Self:
        """A table that the caller cannot read gives its ids, and no names."""
        directory = cls(f"record in {field.link}" if field.link else "person")
        if field.link is None:
            everyone = select(*users.c["id", "name", "email"])
            for id, name, email in await context.store.read(lambda c: c.execute(everyone).all()):
                directory.add(id, email or id, name)
        elif table := await context.store.read(resources.find, Table, field.link):
            named = caller.may_read(table.project)
            async for page in pages(context, table):
                for record in page:
                    directory.add(record.id, record.name if named else record.id)
        return directory

    def add(self, id: str, label: str, *other_names: str) -> None:
        self._labels[id] = label
        for name in map(_key, (label, *other_names)):
            self._ids[name] = id if self._ids.get(name, id) == id else None

    def cell(self, ids: list[str]) -> str:
        """Each by its name, or by its id where the name would not be read back as the same."""
        return ", ".join(label if self._is_clear(label := self._labels.get(id, id), id) else id for id in ids)

    def ids(self, cell: str) -> list[str]:
        """Raises BadValue."""
        names = [name.strip() for name in _SEPARATOR.split(cell) if name.strip()]
        if _key(cell) in self._ids and not all(n in self._labels or _key(n) in self._ids for n in names):
            names = [cell]
        return [name if name in self._labels else self._id(name) for name in names]

    def _is_clear(self, label: str, id: str) -> bool:
        plain = label.strip() and not (_SEPARATOR.search(label) or ID.fullmatch(label.strip()))
        return bool(plain) and self._ids.get(_key(label)) == id

    def _id(self, name: str) -> str:
        if (id := self._ids.get(_key(name))) is not None:
            return id
        if _key(name) in self._ids:
            raise BadValue(f"more than one {self._what} is called {quoted(name)}; give its id")
        raise BadValue(f"there is no {self._what} called {quoted(name)}")


async def directories(
    context: Context, caller: Caller, fields: dict[str, TableField]
) -> dict[str, Directory]:
    pointing = ((name, field) for name, field in fields.items() if field.kind in ("link", "people"))
    return {name: await Directory.of(context, caller, field) for name, field in pointing}


def suggestions(connection: Connection, caller: Caller, name: str) -> dict[str, list[str]]:
    """For each link and people field of a table, some of the names that it takes."""
    found = {}
    for key, field in finding.to_read(connection, caller, name).definition.fields.items():
        if field.kind == "people":
            found[key] = list(
                connection.scalars(select(users.c.name).order_by(users.c.name).limit(_SUGGESTED))
            )
        elif field.link:
            table = resources.find(connection, Table, field.link)
            readable = table and caller.may_read(table.project)
            newest = (
                reading.scan(connection, table, limit=_SUGGESTED, backwards=True)
                if table and readable
                else []
            )
            found[key] = [record.name for record in newest]
    return found


def _key(name: str) -> str:
    return name.strip().casefold()
