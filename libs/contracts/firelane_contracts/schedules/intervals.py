"""Schedules that fire at a steady pace, whatever the clock shows."""

from dataclasses import dataclass
from math import floor, isfinite

from firelane_contracts.schedules.calendars import Calendar
from firelane_contracts.schedules.wording import join

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def every(seconds: int, anchor: float = 0) -> Calendar:
    """Slots at `anchor + k * seconds` for every whole k, before the anchor too."""
    if not (seconds >= 1 and seconds % 1 == 0):
        raise ValueError(f"An interval cannot be {seconds} seconds: give whole seconds, 1 or more")
    if not isfinite(anchor):
        raise ValueError(f"An interval cannot start at {anchor}: give Unix seconds")
    return _Interval(int(seconds), float(anchor))


@dataclass(frozen=True, slots=True)
class _Interval:
    seconds: int
    anchor: float

    def after(self, instant: float) -> float:
        return self._slot(self._latest(instant) + 1)

    def count(self, start: float, end: float) -> int:
        return max(0, self._latest(end) - self._latest(start))

    def describe(self) -> str:
        parts, rest = [], self.seconds
        for unit, size in _UNITS.items():
            number, rest = divmod(rest, size)
            if self.seconds == size:
                return f"Every {unit}"
            if number:
                parts.append(f"{number} {unit}{'s' if number > 1 else ''}")
        return f"Every {join(parts)}"

    def shortest_gap(self) -> float:
        return float(self.seconds)

    def _slot(self, index: int) -> float:
        return self.anchor + index * self.seconds

    def _latest(self, instant: float) -> int:
        """The index of the last slot at or before `instant`."""
        # With a fractional anchor the division can round to either side of a slot.
        guess = floor((instant - self.anchor) / self.seconds)
        return next(index for index in (guess + 1, guess, guess - 1) if self._slot(index) <= instant)
