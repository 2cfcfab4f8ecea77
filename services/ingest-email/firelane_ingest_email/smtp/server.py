"""Listens for SMTP, and holds what its connections share."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import AsyncIterator

from prometheus_client import Counter

from firelane_ingest_email.intake import Intake
from firelane_ingest_email.smtp.connection import STOPPING, Connection
from firelane_ingest_email.smtp.peers import Seats
from firelane_ingest_email.smtp.spool import Room
from firelane_platform.settings import Settings

_FINISH_SECONDS = 10
_ANSWERS = Counter("firelane_smtp_answers", "Answers to mails and to refused recipients", ["code"])
# A series that begins at one hides its first rise from Prometheus.
for _code in ("250", "451", "550"):
    _ANSWERS.labels(_code)


class Server:
    def __init__(self, settings: Settings, intake: Intake) -> None:
        self.settings = settings
        self.intake = intake
        self.tls = _tls(settings)
        self.connections: set[Connection] = set()
        self.seats = Seats(settings)
        self.room = Room()
        self.listening = False

    @contextlib.asynccontextmanager
    async def listening_at(self, host: str, port: int) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        try:
            listener = await loop.create_server(lambda: Connection(self), host, port, backlog=512)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise OSError(
                f"Cannot listen for mail on {host}:{port}: {cause}. Choose another port with --smtp-port."
            ) from None
        self.listening = True
        try:
            yield
            listener.close()
            await self._finish()
        finally:
            self.listening = False
            listener.close()
            for connection in list(self.connections):
                connection.hang_up(STOPPING)

    def answered(self, reply: str) -> str:
        _ANSWERS.labels(reply[:3]).inc()
        return reply

    async def _finish(self) -> None:
        """Mail that has arrived whole gets its answer. Senders of the rest will try again."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                while any(connection.storing for connection in self.connections):
                    for connection in [each for each in self.connections if not each.storing]:
                        connection.hang_up(STOPPING)
                    await asyncio.sleep(0.01)


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if settings.smtp_cert_file is None:
        if settings.smtp_key_file:
            raise ValueError("FIRELANE_SMTP_KEY_FILE needs FIRELANE_SMTP_CERT_FILE")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.smtp_cert_file, settings.smtp_key_file, password="")
    except OSError as error:
        raise ValueError(
            f"FIRELANE_SMTP_CERT_FILE and FIRELANE_SMTP_KEY_FILE are not a PEM chain and its key: {error}"
        ) from None
    return context
