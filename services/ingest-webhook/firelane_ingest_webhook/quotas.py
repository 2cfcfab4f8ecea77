"""Each webhook's rate limit, and the headers that report it."""

import math
import time

from firelane_ingest_webhook.answers import Headers, TurnedAway
from firelane_ingest_webhook.hooks import Hook
from firelane_platform.coordination import Coordination


class Quotas:
    def __init__(self, coordination: Coordination) -> None:
        self._coordination = coordination
        self._last_seen: dict[str, tuple[int, float]] = {}

    async def take(self, hook: Hook) -> Headers:
        """Raises TurnedAway."""
        rate = hook.rate
        quota = await self._coordination.take(hook.entry.id, rate.limit, hook.period)
        seen = self._last_seen[hook.entry.id] = (quota.remaining, time.time() + quota.reset_in)
        headers = _headers(rate.limit, *seen)
        if quota.allowed:
            return headers
        wait = (b"retry-after", b"%d" % max(1, math.ceil(quota.reset_in)))
        detail = f"This webhook's rate_limit of {rate.limit:,} in {rate.period} is used up."
        raise TurnedAway(429, "rate_limited", detail, [*headers, wait])

    async def give_back(self, hook: Hook) -> None:
        await self._coordination.give_back(hook.entry.id, hook.period)

    def standing(self, hook: Hook) -> Headers:
        """For an answer that used no quota: the count as this process last saw it."""
        now, limit = time.time(), hook.rate.limit
        remaining, resets = self._last_seen.get(hook.entry.id, (limit, now))
        return _headers(limit, min(remaining, limit), max(resets, now))


def _headers(limit: int, remaining: int, resets: float) -> Headers:
    return (
        (b"x-ratelimit-limit", b"%d" % limit),
        (b"x-ratelimit-remaining", b"%d" % remaining),
        (b"x-ratelimit-reset", b"%d" % math.ceil(resets)),
    )
