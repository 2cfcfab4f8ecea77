"""Rate limits, hints and leases that replicas share."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol


class Quota(NamedTuple):
    allowed: bool
    limit: int
    remaining: int
    reset_in: float
    """Seconds until more quota comes free. After a refusal, how long to wait before trying again."""


class Coordination(Protocol):
    """Only `check` raises in an outage. The rest go on within about 250 ms, with each process on its own."""

    async def take(self, name: str, limit: int, period: float) -> Quota:
        """Use one of at most `limit` units in any `period` seconds. A refusal uses nothing.

        Each period of a name is counted apart. A unit may come free up to a hundredth of the period late.
        """

    async def give_back(self, name: str, period: float) -> None:
        """Return the unit that was taken last."""

    async def recall(self, name: str) -> str | None:
        """A hint, unless it has expired or been lost."""

    def remember(self, name: str, value: str, seconds: float) -> None:
        """Leave a hint, unless there is one. This process sees it at once, and others shortly after."""

    async def first(self, name: str, seconds: float) -> bool:
        """True for one caller, then false for `seconds`."""

    def lease(self, name: str, seconds: float) -> AbstractAsyncContextManager[asyncio.Event]:
        """Wait for `name` and hold it until exit. The event is set if another process takes it.

        In an outage longer than `seconds` several processes may hold it, so the work must be safe to repeat.
        """

    async def check(self) -> None:
        """Raise Unavailable unless replicas are sharing now."""

    async def close(self) -> None: ...
