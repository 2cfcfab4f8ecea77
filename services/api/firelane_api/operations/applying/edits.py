"""The outcome of planning an apply."""

from dataclasses import dataclass, field

from firelane_api.operations.applying.reports import Action
from firelane_api.operations.applying.snapshots import Snapshot, Stored
from firelane_api.operations.differences import Difference
from firelane_contracts.definitions import Kind
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.steps import Place
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem

SECTIONS: dict[Kind, str] = {"mailbox": "mailboxes", "workflow": "workflows", "automation": "automations"}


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
    saved: Plan | Mailbox | None = None
    """The new version, if there is one."""

    @property
    def place(self) -> Place:
        return SECTIONS[self.kind], self.name


@dataclass(slots=True)
class Edits:
    project: str
    snapshot: Snapshot
    all: list[Edit]
    warnings: list[Problem]
