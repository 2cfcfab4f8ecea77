"""Getting a batch through its handler: wait out an outage, and set aside only the records at fault."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from firelane_platform.bus import Handler, Message, Record, Rejected
from firelane_platform.bus.dead_letters import dead_letter, shorten
from firelane_platform.bus.limits import being_cancelled
from firelane_platform.outage import persist

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    group: str
    foreign: bool
    handle: Handler
    publish: Callable[[Sequence[Message]], Awaitable[None]]

    async def __call__(self, records: list[Record]) -> None:
        """Return once each record is handled or durably dead-lettered."""
        try:
            rejected = await self._attempt(records)
        except Exception as error:
            # The frames without the error's text, which may quote a record.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.warning("%s retries a batch singly after %s\n%s", self.group, type(error).__name__, frames)
            rejected = [each for record in records for each in await self._attempt_alone(record)]
        if rejected:
            letters = [dead_letter(each, self.group, self.foreign) for each in rejected]
            await persist(partial(self.publish, letters))
            log.error("%s dead-lettered %d of %s", self.group, len(letters), records[0].topic)

    async def _attempt(self, records: list[Record]) -> Sequence[Rejected]:
        try:
            return await persist(lambda: self.handle(list(records)))
        except asyncio.CancelledError as error:
            if being_cancelled():
                raise
            raise RuntimeError("The handler awaited something that was cancelled") from error

    async def _attempt_alone(self, record: Record) -> Sequence[Rejected]:
        try:
            return await self._attempt([record])
        except Exception as error:
            return [Rejected(record, shorten(f"{type(error).__name__}: {error}"))]
