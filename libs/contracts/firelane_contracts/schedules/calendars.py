"""What every kind of schedule answers, and what follows from those answers."""

from collections.abc import Iterator
from hashlib import blake2b
from math import inf
from typing import Protocol


class Calendar(Protocol):
    def after(self, instant: float) -> float | None:
        """The first slot strictly after `instant`, or None when there is no more."""

    def count(self, start: float, end: float) -> int:
        """The number of slots in (start, end], without visiting each."""

    def describe(self) -> str:
        """The timing in plain words."""

    def shortest_gap(self) -> float:
        """The fewest seconds between two slots, clock changes aside, so a daily schedule gives a day."""


def slots(calendar: Calendar, start: float, end: float = inf) -> Iterator[float]:
    """The slots in (start, end], in order."""
    slot = calendar.after(start)
    while slot is not None and slot <= end:
        yield slot
        slot = calendar.after(slot)


def spread(name: str, slot: float, window: float) -> float:
    """An offset in [0, window) on which every process agrees; 0 for a window of 0."""
    if not 0 <= window < inf:
        raise ValueError(f"A start window cannot be {window} seconds long: give 0 or more")
    digest = blake2b(f"{float(slot)} {name}".encode(), digest_size=6).digest()
    return window * int.from_bytes(digest) / 2**48
