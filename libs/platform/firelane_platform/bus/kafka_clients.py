"""aiokafka's clients: their settings, connecting when first used, and replacing one that failed."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError, RequestTimedOutError

from firelane_platform.bus import Record
from firelane_platform.bus.limits import ANSWER_SECONDS, BATCH_BYTES, BATCH_RECORDS
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings

_STOPPING: set[asyncio.Future[Any]] = set()

FETCHING = {
    "auto_offset_reset": "earliest",
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "max_poll_records": BATCH_RECORDS,
    "fetch_max_bytes": BATCH_BYTES,
    # A fetch leaves out the partitions that still have records buffered, and they wait until it returns.
    "fetch_max_wait_ms": 250,
    "consumer_timeout_ms": 2000,
}


def connection_options(settings: Settings) -> dict[str, Any]:
    if not settings.kafka_bootstrap:
        raise ValueError("FIRELANE_KAFKA_BOOTSTRAP is not set")
    options: dict[str, Any] = {
        "bootstrap_servers": [address.strip() for address in settings.kafka_bootstrap.split(",")],
        "client_id": "firelane",
        "request_timeout_ms": 5000,
        "metadata_max_age_ms": 30_000,
        "security_protocol": "SSL" if settings.kafka_tls else "PLAINTEXT",
    }
    if settings.kafka_ca_file and not settings.kafka_tls:
        raise ValueError("FIRELANE_KAFKA_CA_FILE is set, but FIRELANE_KAFKA_TLS is not")
    if settings.kafka_tls:
        options["ssl_context"] = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_sasl_mechanism:
        if not (settings.kafka_sasl_username and settings.kafka_sasl_password):
            raise ValueError("SASL needs FIRELANE_KAFKA_SASL_USERNAME and FIRELANE_KAFKA_SASL_PASSWORD")
        options["security_protocol"] = f"SASL_{options['security_protocol']}"
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_sasl_username
        options["sasl_plain_password"] = settings.kafka_sasl_password.get_secret_value()
    return options


def to_records(topic: str, fetched: Iterable[ConsumerRecord]) -> list[Record]:
    """Kafka allows null values and headers, and keys that are not text."""
    return [
        Record(
            topic,
            each.partition,
            each.offset,
            each.timestamp / 1000,
            None if each.key is None else each.key.decode(errors="backslashreplace"),
            each.value or b"",
            tuple((name, value or b"") for name, value in each.headers) if each.headers else (),
        )
        for each in fetched
    ]


@contextmanager
def as_outage() -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise Unavailable(f"Kafka: {str(error) or 'no answer in time'}") from None


async def finish(stopping: Awaitable[object]) -> None:
    """Wait a little for a client to stop. It is not cut short, which would leave its heartbeat running."""
    outcome = asyncio.gather(stopping, return_exceptions=True)
    _STOPPING.add(outcome)
    outcome.add_done_callback(_STOPPING.discard)
    await asyncio.wait([outcome], timeout=3)


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._send, self._client.send = self._client.send, self._send_or_hang_up

    async def _send_or_hang_up(self, *request: Any, **options: Any) -> Any:
        """What silenced one connection has likely silenced all, and each would take a timeout to find out."""
        try:
            return await self._send(*request, **options)
        except RequestTimedOutError:
            for connection in list(self._client._conns.values()):
                connection.close()
            raise

    async def stop(self) -> None:
        """During an outage aiokafka trips over its own cancelled fetch, and leaves its connections open."""
        try:
            await super().stop()
        finally:
            await self._client.close()


class Link:
    """One client, shared by its users."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._client: Any = None
        self._starting: asyncio.Task[None] | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def use(self, seconds: float = ANSWER_SECONDS - 0.1) -> AsyncIterator[Any]:
        client = None
        with as_outage():
            try:
                async with asyncio.timeout(seconds):
                    client = await self._connected()
                    yield client
            except (KafkaError, OSError):
                self._discard(client)
                raise

    async def close(self) -> None:
        if self._starting is not None:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        self._discard(self._client)
        await asyncio.gather(*self._stopping)

    async def _connected(self) -> Any:
        if self._starting is None:
            self._client = self._make()
            self._starting = asyncio.create_task(self._client.start())
            self._starting.add_done_callback(self._started)
        client = self._client
        # Connecting goes on past a user's deadline, or a slow handshake would never finish.
        await asyncio.shield(self._starting)
        return client

    def _started(self, starting: asyncio.Task[None]) -> None:
        if starting.cancelled() or starting.exception():
            self._discard(self._client)

    def _discard(self, client: Any) -> None:
        if client is not None and client is self._client:
            self._client = self._starting = None
            stopping = asyncio.create_task(finish(client.stop()))
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
