"""Between a record and its stored form, which may be that of an earlier version of its table."""

from itertools import pairwise
from typing import Any, cast

from sqlalchemy import Connection, select

from firelane_contracts import jsontext
from firelane_contracts.definitions.tables import LISTS, Table
from firelane_contracts.fields.converting import ASIDE, Conversion
from firelane_contracts.fields.records import NOTHING, BadValue, Record, id_of
from firelane_contracts.fields.values import display_name, empty
from firelane_store.plans import CURRENT
from firelane_store.resources import Resource, decoded
from firelane_store.schema.definitions import definitions, versions

MAX_BYTES = 500_000

StoredTable = Resource[Table]


def current(connection: Connection, table: StoredTable) -> StoredTable:
    present = select(*versions.c["version", "content"]).join(definitions, CURRENT)
    row = connection.execute(present.where(definitions.c.id == table.id)).one()
    return table._replace(version=row.version, definition=cast(Table, decoded(Table, row.content)))


class Shape:
    def __init__(self, connection: Connection, table: StoredTable) -> None:
        self._connection = connection
        self._table = table
        fields = table.definition.fields
        self._blank = {name: empty(field) for name, field in fields.items()}
        self._lists = [name for name, field in fields.items() if field.kind in LISTS]
        self._conversions: dict[int, list[Conversion]] = {}

    def blank(self) -> dict[str, Any]:
        return self._blank | {name: [] for name in self._lists} if self._lists else self._blank.copy()

    def record(
        self, seq: int, version: int, stored: dict[str, Any], locked: bool = False, updated_at: float = 0.0
    ) -> Record:
        if version < self._table.version:
            for conversion in self._since(version):
                stored = conversion(stored)
        fields, aside = self.blank(), NOTHING
        fields.update(stored)
        if len(fields) > len(self._blank):
            extra = {key: fields.pop(key) for key in stored if key not in self._blank}
            aside = {key: value for key, value in extra.items() if key.startswith(ASIDE)}
        id = id_of(seq)
        return Record(id, display_name(self._table.definition, id, fields), fields, locked, updated_at, aside)

    def _since(self, version: int) -> list[Conversion]:
        if version not in self._conversions:
            span = versions.c.version.between(version, self._table.version)
            query = select(versions.c.content).where(versions.c.definition_id == self._table.id, span)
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


def unpacked(data: bytes) -> dict[str, Any]:
    return cast(dict[str, Any], jsontext.loads(data, ours=True))
