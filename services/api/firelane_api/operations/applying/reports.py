"""What an apply is asked for, and what it answers."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from firelane_api.operations.addresses import Addresses
from firelane_api.operations.differences import Difference
from firelane_contracts.model import Kind
from firelane_contracts.statuses import AutomationStatus

Action = Literal["created", "updated", "unchanged", "trashed"]


class Options(NamedTuple):
    activate: bool = False
    dry_run: bool = False
    prune: bool = False
    expected: Mapping[tuple[Kind, str], int] = MappingProxyType({})
    """The versions that the author started from, with 0 for none. Any other is a Conflict."""


class Change(Addresses):
    kind: Kind
    name: str
    action: Action
    version: int
    diff: list[Difference]
    status: AutomationStatus | None
    webhook_secret: str | None


class Applied(TypedDict):
    changes: list[Change]
    warnings: list[str]
    dry_run: bool
