"""Between a record and its stored form, which may be that of an earlier version of its table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

from sqlalchemy import Connection, bindparam, select

from firelane_contracts import jsontext
from firelane_contracts.definitions.tables import LISTS, Table
from firelane_contracts.fields.converting import ASIDE, Conversion
from firelane_contracts.fields.records import NOTHING, BadValue, Record, id_of
from firelane_contracts.fields.values import display_name, empty
from firelane_store.plans import CURRENT
from firelane_store.resources import Resource, decoded
from firelane_store.schema.definitions import definitions, versions
from firelane_store.steadiness import once

MAX_BYTES = 500_000

StoredTable = Resource[Table]

_PRESENT = (
    select(*versions.c["version", "content"])
    .join(definitions, CURRENT)
    .where(definitions.c.id == bindparam("id"))
)


def current(connection: Connection, table: StoredTable) -> StoredTable:
    row = once(connection, (current, table.id), lambda: connection.execute(_PRESENT, {"id": table.id}).one())
    return table._replace(version=row.version, definition=cast(Table, decoded(Table, row.content)))


class Shape:
    def __init__(self, connection: Connection, table: StoredTable) -> None:
        self._connection = connection
        self._id, self._version, self._definition = table.id, table.version, table.definition
        fields = table.definition.fields
        self._blank = {name: empty(field) for name, field in fields.items()}
        self._lists = [name for name, field in fields.items() if field.kind in LISTS]
        self._conversions: dict[int, list[Conversion]] = {}

    def blank(self) -> dict[str, Any]:
        return self._blank | {name: [] for name in self._lists} if self._lists else self._blank.copy()

    def values(self, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Every field of the present version, and whatever has been set aside."""
        if version < self._version:
            for conversion in self._since(version):
                stored = conversion(stored)
        return (self.blank() if self._lists else self._blank) | stored

    def record(self, seq: int, values: dict[str, Any], locked: bool = False, at: float = 0.0) -> Record:
        """It takes `values` for its own."""
        aside, id = NOTHING, id_of(seq)
        if len(values) > len(self._blank):
            extra = {key: values.pop(key) for key in list(values) if key not in self._blank}
            aside = {key: value for key, value in extra.items() if key.startswith(ASIDE)}
        return Record(id, display_name(self._definition, id, values), values, locked, at, aside)

    def _since(self, version: int) -> list[Conversion]:
        if version not in self._conversions:
            span = versions.c.version.between(version, self._version)
            query = select(versions.c.content).where(versions.c.definition_id == self._id, span)
            contents = self._connection.scalars(query.order_by(versions.c.version))
            tables = [cast(Table, decoded(Table, content)) for content in contents]
            self._conversions[version] = [Conversion(old, new) for old, new in pairwise(tables)]
        return self._conversions[version]


def packed(record: Record) -> bytes:
    filled = {name: value for name, value in record.fields.items() if value is not None and value != []}
    data = jsontext.dumps({**filled, **record.aside} if record.aside else filled)
    if len(data) > MAX_BYTES:
        raise BadValue(f"the record comes to {len(data):,} bytes, and may have {MAX_BYTES:,}")
    return data


def unpacked(stored: Sequence[bytes]) -> list[Any]:
    """Small records go as one document, since a call of the parser costs more than one of them does."""
    if sum(map(len, stored)) > MAX_BYTES:
        return [jsontext.loads(one, ours=True) for one in stored]
    return cast(list[Any], jsontext.loads(b"[%b]" % b",".join(stored), ours=True))
