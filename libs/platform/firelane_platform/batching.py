"""Group commit: callers submit one item each, and share a round trip."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_TURNS = 8
_QUIET_TURNS = 3


class Batcher(Generic[Item, Result]):
    """Flushes whatever has gathered as soon as the previous flush returns, so idleness adds no delay.

    `flush` returns one result for each item, in order. A result that is an exception is raised to that
    item's caller alone; an exception that `flush` raises goes to the whole batch.
    """

    def __init__(
        self, flush: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]], most: int = 1000
    ) -> None:
        self._flush = flush
        self._most = most
        self._busy = False
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._flusher: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Cancelling the future withdraws the item, unless its flush has begun."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, future))
        if self._flusher is None:
            self._flusher = loop.create_task(self._flush_all())
        return future

    async def drain(self) -> None:
        """Wait until nothing is left to flush."""
        if self._flusher is not None:
            await asyncio.shield(self._flusher)

    async def _flush_all(self) -> None:
        try:
            while self._waiting:
                if self._busy:
                    await self._gather()
                taken, self._waiting = self._waiting[: self._most], self._waiting[self._most :]
                self._busy = len(taken) > 1
                if batch := [entry for entry in taken if not entry[1].cancelled()]:
                    await self._flush_one(batch)
        finally:
            self._flusher = None

    async def _gather(self) -> None:
        """Under load, let the event loop turn while items keep coming: fewer, larger batches cost less."""
        quiet = 0
        for _ in range(_MOST_TURNS):
            before = len(self._waiting)
            if quiet == _QUIET_TURNS or before >= self._most:
                return
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == before else 0

    async def _flush_one(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._flush([item for item, _ in batch])
            outcomes = list(zip(batch, results, strict=True))
        except Exception as error:
            outcomes = [(entry, error) for entry in batch]
        except asyncio.CancelledError:
            for _, future in batch:
                future.cancel()
            # Unless it is the flusher that was cancelled, those still waiting get their turn.
            if self._flusher is not None and self._flusher.cancelling():
                raise
            return
        for (_, future), result in outcomes:
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
