"""Reading the present version of a table, a connection or another definition that does not run."""

from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, bindparam, select

from firelane_contracts import jsontext
from firelane_contracts.definitions import RESOURCES
from firelane_contracts.model import Model
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import projects
from firelane_store.steadiness import once

M = TypeVar("M", bound=Model)

_KINDS = {model: kind for kind, model in RESOURCES.items()}
_NAMED = (
    select(*definitions.c["id", "name", "project"], projects.c.shared, *definitions.c["owner", "version"])
    .add_columns(versions.c.content)
    .join(versions, CURRENT)
    .join(projects, projects.c.name == definitions.c.project)
    .where(definitions.c.kind == bindparam("kind"), definitions.c.name == bindparam("name"))
    .where(definitions.c.trashed_at.is_(None))
)


class Resource(NamedTuple, Generic[M]):
    id: str
    name: str
    project: str
    shared: bool
    owner: str
    version: int
    definition: M

    def serves(self, project: str) -> bool:
        """Whether a definition in `project` may use it."""
        return self.shared or self.project == project


def find(connection: Connection, model: type[M], name: str) -> Resource[M] | None:
    named = {"kind": _KINDS[model], "name": name}
    row = once(connection, (model, name), lambda: connection.execute(_NAMED, named).first())
    return None if row is None else Resource._make((*row[:-1], decoded(model, row.content)))


@lru_cache(maxsize=1024)
def decoded(model: type[Model], content: bytes) -> Model:
    return model.model_validate(jsontext.loads(content), extra="ignore")
