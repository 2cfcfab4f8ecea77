"""Which stored versions name something."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from firelane_api.operations import defined
from firelane_contracts import references
from firelane_store.schema.definitions import definitions, versions

_VERSIONS = (
    select(
        *definitions.c["id", "kind", "name", "project"],
        *versions.c["version", "author", "content"],
        (versions.c.version == definitions.c.version).label("is_current"),
    )
    .join(versions, versions.c.definition_id == definitions.c.id)
    .where(definitions.c.name.is_not(None))
)


def versions_naming(
    connection: Connection, kind: str, name: str, *which: ColumnElement[bool]
) -> Iterator[Row[*tuple[Any, ...]]]:
    # Decoding is slow, and most versions do not so much as spell the name.
    if connection.dialect.name == "sqlite":
        spells = func.instr(versions.c.content, name.encode()) > 0
    else:
        spells = versions.c.content.bool_op("LIKE")(f"%{name}%".encode())
    for row in connection.execute(_VERSIONS.where(spells, *which)).all():
        if any(use[1:] == (kind, name) for use in references.uses(defined.model(row.kind, row.content))):
            yield row
