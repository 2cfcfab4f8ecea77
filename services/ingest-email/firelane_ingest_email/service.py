"""The ingest-email service: an SMTP server, and the watchers of mailboxes."""

import asyncio
from collections.abc import Mapping

from firelane_contracts.catalog import Catalog
from firelane_ingest_email.intake import Intake
from firelane_ingest_email.mailbox.watching import Mailboxes
from firelane_ingest_email.reading import MailReader
from firelane_ingest_email.screening import Screening
from firelane_ingest_email.smtp.server import Server
from firelane_platform.outage import Unavailable
from firelane_platform.service import Asgi, Parts, until


class EmailIngest:
    def __init__(self, parts: Parts, catalog: Catalog, host: str, smtp_port: int) -> None:
        """Raises ValueError for a setting that cannot work."""
        self._parts = parts
        self._address = (host, smtp_port)
        self._reader = MailReader(parts.blobs)
        self._screening = Screening(catalog, parts.settings.dns_server)
        self._server = Server(parts.settings, Intake(parts, catalog, self._reader, self._screening))
        self._mailboxes = Mailboxes(parts, catalog, self._reader)

    @property
    def routes(self) -> Mapping[str, Asgi]:
        return {}

    async def run(self, stopping: asyncio.Event) -> None:
        """Raises OSError if the port cannot be bound."""
        try:
            async with self._server.listening_at(*self._address):
                await asyncio.gather(
                    self._mailboxes.run(stopping), until(stopping, self._screening.prepare_when_needed())
                )
        finally:
            await self._reader.close()

    async def check(self) -> None:
        if not self._server.listening:
            raise Unavailable("The SMTP server is not listening")
        if not self._parts.definitions.caught_up.is_set():
            raise Unavailable("The definitions have not been read yet")
        await self._parts.bus.check()
