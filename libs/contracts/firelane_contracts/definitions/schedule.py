"""The schedule trigger."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from firelane_contracts import schedules
from firelane_contracts.definitions.records import MOST_RECORDS
from firelane_contracts.model import Model, Name, Use
from firelane_contracts.quantities import Duration
from firelane_contracts.statuses import Overlap

_RECORDS = 100


class Schedule(Model):
    timezone: str = "UTC"
    """An IANA zone, for `cron`, `preset` and `at`."""
    cron: str | None = None
    """Minute, hour, day of month, month, day of week."""
    preset: str | None = Field(None, json_schema_extra={"enum": [*schedules.PRESETS]})
    """A named timing, in place of `cron`. `daily`, `weekly` and `monthly` fire at 00:00."""
    every: Duration | None = None
    """Whole seconds, counted from midnight UTC on 1 January 1970."""
    at: str | None = None
    """Fire once, at a time such as `2027-03-01T09:00`."""
    overlap: Overlap = "skip"
    """What becomes of a slot while the run of an earlier one is live."""
    catch_up: Duration = Duration("10m")
    """How late a slot may run after downtime. Older slots are recorded as missed."""
    start_window: Duration | None = None
    """Starts each slot at a stable point within this long, to spread load."""
    table: Name | None = None
    """Each slot runs once for each record of this table that `when` holds for."""
    limit: int = Field(_RECORDS, ge=1, le=MOST_RECORDS)
    """With `table`: the most records that one slot runs for. The next slot carries on from there."""

    def uses(self) -> Iterator[Use]:
        if self.table:
            yield Use(("table",), "table", self.table)

    @cached_property
    def calendar(self) -> schedules.Calendar:
        if self.every is not None:
            return schedules.every(int(self.every.seconds))
        if self.at is not None:
            return schedules.once(self.at, self.timezone)
        return schedules.cron(self.cron or schedules.PRESETS[self.preset or ""], self.timezone)

    def due(self, automation: str, slot: float) -> float:
        """When `slot` is to start."""
        if self.start_window is None:
            return slot
        return slot + schedules.spread(automation, slot, self.start_window.seconds)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        schedules.zone(name)
        return name

    @field_validator("cron", "at")
    @classmethod
    def _fires(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is not None:
            calendar = schedules.cron if info.field_name == "cron" else schedules.once
            calendar(text, info.data.get("timezone", "UTC"))
        return text

    @field_validator("preset")
    @classmethod
    def _is_a_preset(cls, name: str | None) -> str | None:
        if name is not None and name not in schedules.PRESETS:
            raise ValueError(f"the presets are {', '.join(schedules.PRESETS)}")
        return name

    @field_validator("every")
    @classmethod
    def _is_whole_seconds(cls, every: Duration | None) -> Duration | None:
        if every is not None and every.seconds % 1:
            raise ValueError("an interval is a whole number of seconds, 1s or more")
        return every

    @model_validator(mode="after")
    def _has_one_timing(self) -> Self:
        self.only_one_of(("cron", "preset", "every", "at"), "a schedule")
        if self.limit != _RECORDS and not self.table:
            raise ValueError("limit counts records, so it needs a table")
        if self.start_window and self.start_window.seconds > self.calendar.shortest_gap():
            raise ValueError("start_window is longer than the time between two slots")
        return self
