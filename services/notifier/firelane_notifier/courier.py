"""Delivering one channel's pending alerts, one at a time."""

import asyncio
import contextlib
import logging
import random
from functools import partial

from prometheus_client import Counter
from sqlalchemy import Connection

from firelane_contracts import ids
from firelane_contracts.alerts import Channel, quoted
from firelane_contracts.catalog import Catalog
from firelane_notifier import pending
from firelane_notifier.alert import Alert
from firelane_notifier.announcing import Announcer
from firelane_notifier.channels import Delivery, Send, Undelivered
from firelane_notifier.memory import DAY, Memory
from firelane_platform.outage import Unavailable, persist, rest
from firelane_platform.pacing import paced
from firelane_store.outbox import Store

log = logging.getLogger(__name__)

_DELIVERED = Counter("firelane_alerts_delivered", "Alerts that a channel delivered", ["channel"])
_FAILED = Counter("firelane_alerts_failed", "Attempts to deliver an alert that failed", ["channel"])

# Only what another notifier filed and then died on waits for this.
_POLL_SECONDS = paced(5)
_GRACE_SECONDS = 5
_REST_AFTER_FAILURE = 0.25
_LONGEST_DELAY = 60
_LONGEST_DELAY_WHEN_REFUSED = 900
_ATTEMPTS_BEFORE_TELLING = 5


class Courier:
    def __init__(
        self, channel: Channel, send: Send, catalog: Catalog, store: Store, announcer: Announcer, lease: float
    ) -> None:
        self._channel: Channel = channel
        self._send = send
        self._catalog = catalog
        self._store = store
        self._announcer = announcer
        self._clock = announcer.clock
        self._lease = lease
        self._delivered, self._failed = _DELIVERED.labels(channel), _FAILED.labels(channel)

    async def run(self) -> None:
        filed = self._announcer.filed[self._channel]
        while True:
            filed.clear()
            found = await persist(lambda: self._store.write(self._claim))
            if isinstance(found, Delivery):
                await asyncio.sleep(await self._see_through(found))
            else:
                await rest(
                    filed, _POLL_SECONDS if found is None else min(found - self._clock(), _POLL_SECONDS)
                )

    def _claim(self, connection: Connection) -> Delivery | float | None:
        return pending.claim(connection, self._channel, self._clock(), self._lease)

    async def _see_through(self, delivery: Delivery) -> float:
        """Even while shutting down, since an attempt that is cut short has to be repeated."""
        attempt = asyncio.create_task(self._deliver(delivery))
        try:
            return await asyncio.shield(attempt)
        except asyncio.CancelledError:
            await asyncio.wait([attempt], timeout=_GRACE_SECONDS)
            attempt.cancel()
            raise

    async def _deliver(self, delivery: Delivery) -> float:
        """Returns how long the channel should be left alone."""
        try:
            sent = await self._attempt(delivery)
        except Undelivered as failure:
            self._failed.inc()
            log.warning("An alert by %s waits after attempt %d: %s", self._channel, delivery.attempt, failure)
            await persist(partial(self._postpone, delivery, failure))
            return max(failure.wait, _REST_AFTER_FAILURE)
        self._delivered.inc(sent)
        await persist(lambda: self._store.write(pending.remove, delivery, sent))
        return 0

    async def _attempt(self, delivery: Delivery) -> bool:
        """False if the channel has been switched off since, or its one recipient may no longer have it."""
        if delivery.channel == "email" and delivery.alert.personal and not delivery.addresses:
            return False
        if not self._catalog.rules.alerts.sends(delivery.alert.kind, self._channel):
            return False
        renewal = asyncio.create_task(self._keep_lease(delivery))
        try:
            await self._send(delivery)
        except Undelivered:
            raise
        except Exception as error:
            # One alert must not end the service, only to be claimed again by the next to start.
            log.exception("An alert could not be sent by %s", self._channel)
            raise Undelivered(f"Firelane failed with {type(error).__name__}", lasting=True) from None
        finally:
            renewal.cancel()
        return True

    async def _keep_lease(self, delivery: Delivery) -> None:
        while True:
            await asyncio.sleep(self._lease / 3)
            with contextlib.suppress(Unavailable):
                await self._store.write(pending.extend, delivery, self._clock() + self._lease)

    async def _postpone(self, delivery: Delivery, failure: Undelivered) -> None:
        longest = _LONGEST_DELAY_WHEN_REFUSED if failure.lasting else _LONGEST_DELAY
        delay = min(2 ** min(delivery.attempt - 1, 20), longest) * random.uniform(0.7, 1.0)
        until = self._clock() + max(delay, failure.wait)
        await self._store.write(pending.postpone, delivery, until, failure)
        if failure.lasting or delivery.attempt >= _ATTEMPTS_BEFORE_TELLING:
            await self._announcer.announce(self._tell_admins, [str(failure)])

    def _tell_admins(self, _: Connection, memory: Memory, causes: list[str], now: float) -> list[Alert]:
        """Once a day and in the inbox alone, so that no channel's failure can feed on itself."""
        if not memory.first_within(DAY, f"channel_failing/{self._channel}", now):
            return []
        alert = Alert(
            id=ids.fresh(),
            kind="channel_failing",
            at=now,
            title=f"Alerts are not getting through by {self._channel}",
            detail=f"{quoted(causes[0])}\n\nThey are kept, and tried again.",
            channels=[],
        )
        return [alert]
