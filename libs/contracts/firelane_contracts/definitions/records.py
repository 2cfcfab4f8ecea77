"""The triggers and steps that work on tables."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from firelane_contracts.conditions import Condition
from firelane_contracts.model import Model, Name, Texts, Use
from firelane_contracts.statuses import Overlap

MOST_RECORDS = 1000
"""For one slot or one search. They are admitted, or updated, in one transaction."""


class OnTable(Model):
    table: Name

    def uses(self) -> Iterator[Use]:
        yield Use(("table",), "table", self.table)


class RecordTrigger(OnTable):
    on: Literal["created", "updated", "deleted", "matches"]
    """`matches` fires when a record that `when` did not hold for, or a new one, meets it."""
    fields: Texts = []
    """With `updated`: fire only if one of these changed."""

    @model_validator(mode="after")
    def _fields_go_with_updated(self) -> Self:
        if self.fields and self.on != "updated":
            raise ValueError("fields goes with `on: updated`; use when to test a field's value")
        return self


class TableTrigger(Model):
    tables: list[Name] = Field(min_length=1, max_length=25)
    """Fires when any of these has been rebuilt."""
    overlap: Overlap = "skip"
    """What becomes of a rebuild while a run is live. Skipped ones are made up for by one run afterwards."""
    runs_per_day: int = Field(50, ge=1, le=100_000)
    """The most runs in any 24 hours."""
    writes: list[Name] = []
    """Watched tables that its own runs have rebuilt by an outside tool, which its steps do not show."""

    def uses(self) -> Iterator[Use]:
        return (Use(("tables", number), "table", name) for number, name in enumerate(self.tables))

    @model_validator(mode="after")
    def _writes_what_it_watches(self) -> Self:
        if strays := [name for name in self.writes if name not in self.tables]:
            raise ValueError(f"writes names {strays[0]!r}, which is not among its tables")
        return self


class CreateRecord(OnTable):
    fields: dict[str, Any] = {}
    """Values by field name, with tokens."""


class UpdateRecord(Model):
    target: Literal["record", "item", "found"] | None = None
    """The triggering record, the found one in hand, or all found. By default the one in hand, if any."""
    link: str | None = None
    """A link field of the target: the records in it are changed instead."""
    set: dict[str, Any] = {}
    """New values by field name, with tokens."""
    increase: dict[str, Any] = {}
    """Amounts by field name, added to the value in the database. An empty field counts as 0."""
    decrease: dict[str, Any] = {}
    """As `increase`, but subtracted."""
    never_below_zero: bool = False
    """Write nothing and fail the step if an increased or decreased field would end below zero."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.set or self.increase or self.decrease):
            raise ValueError("update_record needs one of: set, increase, decrease")
        if self.never_below_zero and not (self.increase or self.decrease):
            raise ValueError("never_below_zero does nothing without increase or decrease")
        return self


class FindRecords(OnTable):
    where: Condition | None = None
    """Tests each record, which is `item` here."""
    limit: int | None = Field(None, ge=1, le=MOST_RECORDS)
    """Take only so many, oldest first. Without it, more than 1,000 fail the step."""
    for_each: bool = False
    """Run the steps below this one once for each record found, which is `item` in them."""


class SavesToField(Model):
    """A step whose result can be kept on the found record in hand, or else on the triggering record."""

    save_to: str | None = None
    """The field that gets the result."""
