"""The senders. They go from replica to replica, retry until acknowledged, and now and then send twice."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter, defaultdict

import aiohttp
from yarl import URL

from tests.faults.automations import FAILS, KINDS
from tests.faults.observations import Delivery
from tests.harness import native_headers
from tests.harness.mail_senders import letter, send_mail

_TICK = 0.25
# However slow the round, each kind comes this often, so that its recovery can be timed.
_LEAST_PER_SECOND = 2
# In an outage senders wait for their turn, or their retries would take the processor from the recovery.
_MOST_WAITING = defaultdict(lambda: 80, mail=4, flaky=2)
# `flaky` runs one at a time, so after a long fault its own queue would be timed, and not the recovery.
_MOST_FLAKY_QUEUED = 3
_RETRY_SECONDS = 0.5
_SENT_TWICE = 0.05


class Traffic:
    def __init__(self, firelane, observed, seed, calls):
        self._sent, self._calls = Counter(), calls
        self.rate = 0
        self.acknowledged = 0
        self._firelane, self._observed, self._random = firelane, observed, random.Random(seed)
        self._address = firelane.automation("mail")["email_address"]
        self._numbers = itertools.count()
        self._turns = defaultdict(asyncio.Lock)
        self._sending = defaultdict(set)

    async def __aenter__(self):
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=5)
        )
        self._ticking = asyncio.create_task(self._tick())
        return self

    async def __aexit__(self, *_):
        await self.stop(0)
        await self._http.close()

    async def stop(self, patience):
        self._ticking.cancel()
        if sending := set().union(*self._sending.values()):
            for task in (await asyncio.wait(sending, timeout=patience))[1]:
                self._observed.surprises.append("A sender never got its acknowledgement")
                task.cancel()

    async def send(self, kind, key=""):
        fails = FAILS if kind == "flaky" and self._random.random() < 0.5 else ""
        delivery = Delivery(kind, f"{kind}-{next(self._numbers)}{fails}", key)
        self._observed.deliveries.append(delivery)
        self._sent[kind] += 1
        replicas = itertools.count(self._random.randrange(2))
        while not await self._attempt(delivery, next(replicas)):
            if kind == "keyless":
                return delivery
            await asyncio.sleep(_RETRY_SECONDS)
        if kind != "keyless" and self._random.random() < _SENT_TWICE:
            await self._attempt(delivery, next(replicas))
        return delivery

    async def _tick(self):
        owed = Counter()
        while True:
            await asyncio.sleep(_TICK)
            for name, kind in KINDS.items():
                if kind.share:
                    # More than a key's limit at once, so that some have to queue.
                    burst = kind.limit + 1 if kind.keys > 1 else 1
                    owed[name] += max(self.rate * kind.share, _LEAST_PER_SECOND) * _TICK / burst
                    count, owed[name] = divmod(owed[name], 1)
                    self._launch(name, int(count), burst)

    def _launch(self, name, count, burst):
        sending = self._sending[name]
        if name == "flaky" and self._sent[name] - self._calls[name] >= _MOST_FLAKY_QUEUED:
            return
        for _ in range(min(count, _MOST_WAITING[name] // burst - len(sending))):
            task = asyncio.create_task(self._in_turn(name, burst) if KINDS[name].limit else self.send(name))
            sending.add(task)
            task.add_done_callback(sending.discard)

    async def _in_turn(self, name, burst):
        key = f"key-{self._random.randrange(KINDS[name].keys)}"
        async with self._turns[name, key]:
            for _ in range(burst):
                await self.send(name, key)

    async def _attempt(self, delivery, replica):
        service, send = (
            ("ingest-email", self._mail) if delivery.kind == "mail" else ("ingest-webhook", self._post)
        )
        member = self._firelane.member(service, replica % 2)
        try:
            accepted = await send(delivery, member)
        except (aiohttp.ClientError, OSError):
            return False
        if accepted and delivery.acknowledged_at is None:
            delivery.acknowledged_at, delivery.door = time.time(), f"{service} on {member.port}"
            self.acknowledged += 1
        return accepted

    async def _post(self, delivery, member):
        body = json.dumps({"token": delivery.token, "key": delivery.key}).encode()
        headers = native_headers(self._firelane.webhook_secrets[delivery.kind], body)
        if delivery.kind != "keyless":
            headers["idempotency-key"] = delivery.token
        url = URL(self._firelane.webhook_urls[delivery.kind]).with_port(member.port)
        async with self._http.post(url, data=body, headers=headers) as response:
            answer = await response.read()
        if response.status == 200:
            delivery.run_ids.add(json.loads(answer)["executionId"])
        elif response.status != 503:
            self._observed.surprises.append(f"{delivery.token} was answered with {response.status}")
        return response.status == 200

    async def _mail(self, delivery, member):
        raw = letter(Subject=delivery.token, Message_ID=f"<{delivery.token}@acme.example>")
        code = await asyncio.to_thread(send_mail, member.smtp_port, self._address, raw)
        if code >= 500:
            self._observed.surprises.append(f"{delivery.token} was answered with {code}")
        return code == 250
