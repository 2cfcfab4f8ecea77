"""Rolling windows in Redis, counted as `window.Window` counts them."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import LRUCache

from firelane_platform.batching import Batcher
from firelane_platform.coordination import Quota
from firelane_platform.coordination.link import Link
from firelane_platform.coordination.window import BUCKETS

# Under a high limit a process reserves spare units, and may hand them out for this many seconds. Redis counts
# them as taken at the end of that time, so the limit stays exact.
_HOLD = 1.0
# Spare units that go unused are lost, which costs each process at most this share of a limit.
_MOST_WASTE = 0.01

# A bucket is {closes, frees, count}, in milliseconds by Redis's clock. A negative `wanted` gives units back.
_TAKE = f"""
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local replies = {{}}
for i, key in ipairs(KEYS) do
  local limit, period = tonumber(ARGV[4 * i - 3]), tonumber(ARGV[4 * i - 2]) * 1000
  local wanted, spare = tonumber(ARGV[4 * i - 1]), tonumber(ARGV[4 * i])
  local stored, buckets, used = redis.call('GET', key), {{}}, 0
  for _, bucket in ipairs(stored and cmsgpack.unpack(stored) or {{}}) do
    if bucket[2] > now and bucket[3] > 0 then
      buckets[#buckets + 1] = bucket
      used = used + bucket[3]
    end
  end
  if used + wanted + spare > limit / 2 then spare = 0 end
  local granted = math.min(wanted, math.max(0, limit - used))
  local newest = buckets[#buckets]
  if granted > 0 then
    if not newest or now >= newest[1] then
      newest = {{now + period / {BUCKETS}, 0, 0}}
      buckets[#buckets + 1] = newest
    end
    newest[2] = math.max(newest[2], now + period + (spare > 0 and {_HOLD * 1000} or 0))
  end
  if newest and granted ~= 0 then
    newest[3] = newest[3] + granted + spare
    used = used + granted + spare
    local life = math.ceil(newest[2] - now + {_HOLD * 1000})
    redis.call('SET', key, cmsgpack.pack(buckets), 'PX', life)
  end
  local excess, reset = math.max(1, used - limit + 1), period
  for _, bucket in ipairs(buckets) do
    excess = excess - bucket[3]
    if excess <= 0 then
      reset = bucket[2] - now
      break
    end
  end
  replies[i] = {{granted, spare, math.max(0, limit - used), math.ceil(reset)}}
end
return replies
"""

_Rule = tuple[str, int, float]


@dataclass(slots=True)
class _Reserve:
    units: int
    until: float
    remaining_in_redis: int
    resets: float


class SharedWindows:
    def __init__(self, link: Link, prefix: str) -> None:
        self._link = link
        self._prefix = prefix
        self._reserves: LRUCache[_Rule, _Reserve] = LRUCache(4096)
        self._batcher: Batcher[_Rule, Quota | None] = Batcher(self._take_all)

    async def take(self, name: str, limit: int, period: float) -> Quota | None:
        """None if Redis is away."""
        rule = (name, limit, period)
        quota = self._from_reserve(rule)
        return quota if quota or self._link.down else await self._batcher.submit(rule)

    async def give_back(self, name: str, period: float) -> bool:
        """False if Redis is away."""
        return await self._link.run(_TAKE, [self._key(name, period)], [0, period, -1, 0]) is not None

    def _from_reserve(self, rule: _Rule) -> Quota | None:
        reserve, now = self._reserves.get(rule), time.monotonic()
        if reserve is None or not reserve.units or now >= reserve.until:
            return None
        reserve.units -= 1
        return Quota(True, rule[1], reserve.remaining_in_redis + reserve.units, max(0, reserve.resets - now))

    async def _take_all(self, rules: list[_Rule]) -> list[Quota | None]:
        quotas = [self._from_reserve(rule) for rule in rules]
        wanted = Counter(rule for rule, quota in zip(rules, quotas, strict=True) if quota is None)
        if not wanted or not (grants := await self._ask(wanted)):
            return quotas
        return [quota or next(grants[rule]) for rule, quota in zip(rules, quotas, strict=True)]

    async def _ask(self, wanted: Counter[_Rule]) -> dict[_Rule, Iterator[Quota]]:
        keys = [self._key(name, period) for name, _, period in wanted]
        args: list[float] = []
        for (_, limit, period), count in wanted.items():
            args += (limit, period, count, math.floor(limit * _MOST_WASTE * _HOLD / (period + _HOLD)))
        asked = time.monotonic()
        replies = await self._link.run(_TAKE, keys, args)
        grants = {}
        for rule, (granted, spare, remaining, reset_ms) in zip(wanted, replies or (), strict=False):
            if spare:
                self._reserves[rule] = _Reserve(spare, asked + _HOLD, remaining, asked + reset_ms / 1000)
            grants[rule] = _answers(rule[1], granted, remaining + spare, reset_ms / 1000)
        return grants

    def _key(self, name: str, period: float) -> str:
        return f"{self._prefix}:rate:{float(period)}:{name}"


def _answers(limit: int, granted: int, remaining: int, reset_in: float) -> Iterator[Quota]:
    for still_to_come in reversed(range(granted)):
        yield Quota(True, limit, remaining + still_to_come, reset_in)
    while True:
        yield Quota(False, limit, 0, reset_in)
