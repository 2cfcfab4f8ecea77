"""The triggers and steps that work on tables."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from firelane_contracts.conditions import Condition
from firelane_contracts.model import Model, Name, Use


class OnTable(Model):
    table: Name

    def uses(self) -> Iterator[Use]:
        yield Use(("table",), "table", self.table)


class RecordTrigger(OnTable):
    on: Literal["created", "updated", "deleted", "matches"]


class TableTrigger(Model):
    tables: list[Name] = Field(min_length=1, max_length=25)

    def uses(self) -> Iterator[Use]:
        return (Use(("tables", number), "table", name) for number, name in enumerate(self.tables))


class CreateRecord(OnTable):
    fields: dict[str, Any] = {}


class UpdateRecord(Model):
    set: dict[str, Any] = {}
    increase: dict[str, Any] = {}
    decrease: dict[str, Any] = {}
    link: str | None = None
    never_below_zero: bool = False


class FindRecords(OnTable):
    where: Condition | None = None


class SavesToField(Model):
    """A step whose result can be kept on the triggering record."""

    save_to: str | None = None
    """The field that gets the result."""
