"""A connection to Redis that never keeps a caller waiting for long."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Sequence
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.commands.core import AsyncScript
from redis.exceptions import RedisError

from firelane_platform.outage import Unavailable

log = logging.getLogger(__name__)

_PATIENCE = 0.25
_PROBE_EVERY = 0.25
# Longer than a caller waits, so that a slow TLS handshake can finish and leave a connection in the pool.
_PROBE_PATIENCE = 2.0


class Link:
    """After one failure, calls are turned away at once until a probe in the background gets an answer."""

    def __init__(self, url: str) -> None:
        # A script that is sent again could count twice.
        self._client = Redis.from_url(
            url, decode_responses=True, encoding_errors="surrogatepass", retry=Retry(NoBackoff(), 0)
        )
        self._scripts: dict[str, AsyncScript] = {}
        self._probe: asyncio.Task[None] | None = None

    @property
    def down(self) -> bool:
        return self._probe is not None

    async def run(self, lua: str, keys: Sequence[str], args: Sequence[str | float]) -> list[Any] | None:
        """The script's reply, or None if Redis is away."""
        if self.down:
            return None
        if lua not in self._scripts:
            self._scripts[lua] = self._client.register_script(lua)
        try:
            return list(await _within(_PATIENCE, self._scripts[lua](keys, args)))
        except Unavailable as outage:
            log.warning("This process counts alone for now. %s", outage)
            self._probe = self._probe or asyncio.create_task(self._await_return())
            return None

    async def check(self) -> None:
        if self.down:
            raise Unavailable("Redis is not answering")
        await _within(_PATIENCE, self._client.ping())

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
            await asyncio.wait([self._probe])
        with contextlib.suppress(Unavailable):
            await _within(_PATIENCE, self._client.aclose())

    async def _await_return(self) -> None:
        while self._probe:
            await asyncio.sleep(_PROBE_EVERY)
            with contextlib.suppress(Unavailable):
                await _within(_PROBE_PATIENCE, self._client.ping())
                self._probe = None
        log.info("Redis is back")


async def _within(seconds: float, command: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(seconds):
            return await command
    except (RedisError, OSError) as error:
        raise Unavailable(f"Redis failed: {str(error) or 'no answer in time'}") from error
