"""Splitting a batch into what can be read and what goes to the dead-letter topic."""

from collections.abc import Callable
from typing import TypeVar

from firelane_platform.bus import Record, Rejected

T = TypeVar("T")


def decoded(
    records: list[Record], read: Callable[[bytes], T]
) -> tuple[list[tuple[Record, T]], list[Rejected]]:
    """`read` raises ValueError, with the cause, for a value that it cannot read."""
    good, rejected = [], []
    for record in records:
        try:
            good.append((record, read(record.value)))
        except ValueError as error:
            rejected.append(Rejected(record, str(error)))
    return good, rejected
