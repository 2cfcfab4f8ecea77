"""The outcome of planning an apply."""

from dataclasses import dataclass, field

from firelane_api.operations.applying.reports import Action
from firelane_api.operations.applying.snapshots import Snapshot, Stored
from firelane_api.operations.differences import Difference
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.model import Kind, Model, Place
from firelane_contracts.problems import Problem


@dataclass(slots=True)
class Edit:
    kind: Kind
    name: str
    id: str
    project: str
    action: Action
    version: int
    stored: Stored | None
    diff: list[Difference] = field(default_factory=list)
    saved: Model | None = None
    """The new version, if there is one: a Plan, or a resource as it was written."""

    @property
    def place(self) -> Place:
        return SECTIONS[self.kind], self.name


@dataclass(slots=True)
class Edits:
    project: str
    snapshot: Snapshot
    all: list[Edit]
    warnings: list[Problem]
