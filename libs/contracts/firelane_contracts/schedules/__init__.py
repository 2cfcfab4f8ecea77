"""Schedule arithmetic. Instants are Unix seconds; invalid input raises `ValueError`."""

from firelane_contracts.schedules.calendars import Calendar, slots, spread
from firelane_contracts.schedules.crons import PRESETS, cron
from firelane_contracts.schedules.intervals import every
from firelane_contracts.schedules.one_shots import once
from firelane_contracts.schedules.zones import zone

__all__ = ["PRESETS", "Calendar", "cron", "every", "once", "slots", "spread", "zone"]
