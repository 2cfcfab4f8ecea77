"""Waiting on a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(probe: Callable[[], T | None], timeout: float = 20, interval: float = 0.03) -> T:
    """The first truthy result of `probe`. A failed assertion inside it counts as "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)
        interval = min(interval * 1.2, 0.25)


def stays(probe: Callable[[], object], seconds: float = 1.0) -> None:
    """For what must not happen, where there is no later event to wait for."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe()
        time.sleep(0.05)
