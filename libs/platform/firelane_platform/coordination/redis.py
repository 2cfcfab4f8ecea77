"""Coordination across replicas, which falls back on each process's memory while Redis is away."""

import asyncio
import contextlib
import math
import secrets
import time
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from firelane_platform.batching import Batcher
from firelane_platform.coordination import Quota
from firelane_platform.coordination.link import Link
from firelane_platform.coordination.memory import MemoryCoordination
from firelane_platform.coordination.shared_windows import SharedWindows

# Each reply is the key's value after the operation.
_APPLY = """
local replies = {}
for i, key in ipairs(KEYS) do
  local verb, value, life = ARGV[3 * i - 2], ARGV[3 * i - 1], ARGV[3 * i]
  local held = redis.call('GET', key)
  if verb == 'release' then
    if held == value then redis.call('DEL', key) end
  elseif verb ~= 'read' and not held or verb == 'hold' and held == value then
    redis.call('SET', key, value, 'PX', life)
    held = value
  end
  replies[i] = {held or nil}
end
return replies
"""


class _Operation(NamedTuple):
    verb: Literal["read", "claim", "hold", "release"]
    kind: Literal["hint", "first", "lease"]
    name: str
    value: str = ""
    seconds: float = 0


class RedisCoordination:
    def __init__(self, url: str, prefix: str) -> None:
        self._prefix = prefix
        self._link = Link(url)
        self._alone = MemoryCoordination()
        self._windows = SharedWindows(self._link, prefix)
        self._operations: Batcher[_Operation, str | None] = Batcher(self._apply)

    async def take(self, name: str, limit: int, period: float) -> Quota:
        return await self._windows.take(name, limit, period) or await self._alone.take(name, limit, period)

    async def give_back(self, name: str, period: float) -> None:
        if not await self._windows.give_back(name, period):
            await self._alone.give_back(name, period)

    async def recall(self, name: str) -> str | None:
        hint = await self._alone.recall(name)
        return hint if hint is not None else await self._operations.submit(_Operation("read", "hint", name))

    def remember(self, name: str, value: str, seconds: float) -> None:
        self._alone.remember(name, value, seconds)
        self._operations.submit(_Operation("claim", "hint", name, value, seconds))

    async def first(self, name: str, seconds: float) -> bool:
        token = secrets.token_hex(8)
        first_here = await self._alone.first(name, seconds)
        winner = await self._operations.submit(_Operation("claim", "first", name, token, seconds))
        return first_here if winner is None else winner == token

    @contextlib.asynccontextmanager
    async def lease(self, name: str, seconds: float) -> AsyncIterator[asyncio.Event]:
        hold = _Operation("hold", "lease", name, secrets.token_hex(8), seconds)
        async with self._alone.lease(name, seconds) as lost, contextlib.AsyncExitStack() as on_exit:
            on_exit.push_async_callback(self._operations.submit, hold._replace(verb="release"))
            await self._acquire(hold)
            on_exit.callback(asyncio.create_task(self._renew(hold, lost)).cancel)
            yield lost

    async def check(self) -> None:
        await self._link.check()

    async def close(self) -> None:
        await self._operations.drain()
        await self._link.close()

    async def _acquire(self, hold: _Operation) -> None:
        last_answer = time.monotonic()
        while (holder := await self._operations.submit(hold)) != hold.value:
            if holder is not None:
                last_answer = time.monotonic()
            elif time.monotonic() - last_answer >= hold.seconds:
                return
            await asyncio.sleep(min(1, hold.seconds / 4))

    async def _renew(self, hold: _Operation, lost: asyncio.Event) -> None:
        while not lost.is_set():
            await asyncio.sleep(hold.seconds / 3)
            if await self._operations.submit(hold) not in (None, hold.value):
                lost.set()

    async def _apply(self, operations: list[_Operation]) -> list[str | None]:
        """None stands for a missing key, and for every key while Redis is away."""
        keys = [f"{self._prefix}:{op.kind}:{op.name}" for op in operations]
        args: list[str | float] = []
        for op in operations:
            args += (op.verb, op.value, max(1, math.ceil(op.seconds * 1000)))
        replies = await self._link.run(_APPLY, keys, args)
        if replies is None:
            return [None] * len(operations)
        for op, reply in zip(operations, replies, strict=True):
            if op.kind == "hint" and op.verb == "claim" and reply != [op.value]:
                # Another replica was first, so its value is the one to recall.
                self._alone.forget(op.name)
        return [reply[0] if reply else None for reply in replies]
