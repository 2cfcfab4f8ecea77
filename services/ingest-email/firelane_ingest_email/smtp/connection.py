"""One sender's connection."""

import asyncio
import contextlib
import logging
import re
from typing import TYPE_CHECKING, Any

from aiosmtpd.proxy_protocol import ProxyData
from aiosmtpd.smtp import SMTP, Envelope, Session, TLSSetupException, syntax

from firelane_ingest_email import verdicts
from firelane_ingest_email.envelope import MAX_BYTES, Origin, Recipient
from firelane_ingest_email.smtp import data
from firelane_ingest_email.smtp.peers import Address, address_of, within
from firelane_ingest_email.smtp.spool import Spool
from firelane_platform.outage import Unavailable

if TYPE_CHECKING:
    from firelane_ingest_email.smtp.server import Server

log = logging.getLogger(__name__)

BUSY = "421 4.3.2 Too many connections; try again later"
STOPPING = "421 4.3.2 Shutting down; try again later"

_MAX_RECIPIENTS = 100  # The fewest that RFC 5321 lets a server take
_MAX_GUESSES = 20
_PROXY_SECONDS = 5
_ENDLESS = 4 * MAX_BYTES  # A sender that is past the limit gets this far to reach its end and hear why
_PLAIN_PATH = re.compile(r"<([\w.+=-]+@[\w.-]+)>(.*)")


class Connection(SMTP):
    line_length_limit = 64 * 1024
    """Sizes the read buffer. A line of a mail may be of any length."""

    def __init__(self, server: "Server") -> None:
        self.commands = _Commands(server, self)
        super().__init__(
            self.commands,
            data_size_limit=None,
            enable_SMTPUTF8=True,
            hostname=server.intake.domain,
            ident="ESMTP Firelane",
            tls_context=server.tls,
            timeout=server.settings.smtp_idle_seconds,
            auth_exclude_mechanism=("LOGIN", "PLAIN"),
            loop=asyncio.get_running_loop(),
        )
        self.peer: Address | None = None
        """The sender's address, once it has a seat."""
        self.storing = False
        self._server = server
        self._last_data = self.loop.time()

    def hang_up(self, reply: str) -> None:
        if self.transport is not None and not self.transport.is_closing():
            self._writer.write(f"{reply}\r\n".encode())
            self.transport.close()

    def seat(self, address: Address) -> bool:
        if self._server.seats.take(address):
            self.peer = address
        else:
            self.hang_up(BUSY)
        return self.peer is not None

    async def _handle_client(self) -> None:
        assert self.session
        server = self._server
        if self.transport is None or not self.session.peer:
            return self._writer.close()
        address = address_of(self.session.peer[0])
        if len(server.connections) >= server.settings.smtp_max_connections:
            return self.hang_up(BUSY)
        if within(address, server.settings.smtp_proxies):
            self._proxy_timeout = _PROXY_SECONDS
        elif not self.seat(address):
            return None
        server.connections.add(self)
        try:
            with contextlib.suppress(ConnectionError):
                await super()._handle_client()
        finally:
            server.connections.discard(self)
            if self.peer is not None:
                server.seats.leave(self.peer)

    def _reset_timeout(self, duration: float | None = None) -> None:
        # Commands alone, such as NOOP for ever, do not keep a seat.
        left = self._last_data + 3 * self._timeout_duration - self.loop.time()
        super()._reset_timeout(duration or max(0.001, min(self._timeout_duration, left)))

    def _timeout_cb(self) -> None:
        if self.storing:
            return self._progress()
        transport = self.transport
        self.hang_up("421 4.4.2 Idle for too long")
        # Closing waits for a peer that does not read.
        if isinstance(transport, asyncio.WriteTransport):
            self.loop.call_later(1, transport.abort)
        return None

    def _progress(self) -> None:
        self._last_data = self.loop.time()
        self._reset_timeout()

    def _getaddr(self, arg: str) -> tuple[str | None, str | None]:
        if plain := _PLAIN_PATH.fullmatch(arg):
            return plain[1], plain[2]
        try:
            return super()._getaddr(arg)
        except (IndexError, AttributeError, ValueError, RecursionError):
            return None, None

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        assert self.envelope
        if arg or not self.envelope.rcpt_tos:
            await super().smtp_DATA(arg)
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        try:
            with contextlib.closing(Spool(self._server.room)) as spool:
                async for piece in data.pieces(self._reader):
                    self._progress()
                    await spool.add(piece)
                    if spool.size > _ENDLESS:
                        break
                self.storing = True
                reply = await self.commands.received(spool)
        finally:
            self.storing = False
            self._set_post_data_state()  # type: ignore[no-untyped-call]
        self._server.answered(reply)
        if spool.size > _ENDLESS:
            self.hang_up(reply)
            raise ConnectionResetError
        await self.push(reply)


class _Commands:
    """The hooks that aiosmtpd calls."""

    def __init__(self, server: "Server", connection: Connection) -> None:
        self._server = server
        self._connection = connection
        self._recipients: list[Recipient] = []
        self._guesses = 0

    async def handle_PROXY(self, _: SMTP, session: Session, __: Envelope, proxy: ProxyData) -> bool:
        # A proxy's own health check names no client, and must not pass for a relay on the proxy's network.
        named = proxy.src_addr is not None and not isinstance(proxy.src_addr, str | bytes)
        return self._connection.seat(address_of(proxy.src_addr if named else "0.0.0.0"))

    async def handle_EHLO(self, _: SMTP, session: Session, __: Envelope, name: str, lines: Any) -> list[str]:
        session.host_name = name
        offered = [line for line in lines[:-1] if not line.startswith("250-AUTH")]
        return ["\r\n".join([*offered, f"250 SIZE {MAX_BYTES}"])]

    async def handle_RCPT(self, _: SMTP, __: Session, envelope: Envelope, address: str, options: Any) -> str:
        if not envelope.rcpt_tos:
            self._recipients = []
        if len(self._recipients) >= _MAX_RECIPIENTS:
            return "452 4.5.3 Too many recipients"
        if self._guesses >= _MAX_GUESSES:
            self._connection.hang_up("421 4.7.0 Too many unknown recipients")
            raise ConnectionResetError
        if (recipient := await self._server.intake.recipient(address)) is None:
            self._guesses += 1
            return self._server.answered(verdicts.UNKNOWN)
        # Refused here and not at MAIL, where it is not yet known whose history should say so.
        if _declared_size(envelope) > MAX_BYTES:
            return self._server.answered(await self._server.intake.refuse([recipient], verdicts.TOO_LARGE))
        envelope.rcpt_tos.append(address)
        self._recipients.append(recipient)
        return "250 2.1.5 OK"

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd would answer 500, which bounces the mail for good."""
        if isinstance(error, Unavailable):
            log.warning("A sender was told to try again later: %s", error)
        elif isinstance(error, TLSSetupException):
            log.info("A sender's TLS handshake failed: %s", error.__cause__)
        elif isinstance(error, asyncio.IncompleteReadError | ConnectionError):
            raise asyncio.CancelledError
        else:
            log.error("A mail could not be handled", exc_info=error)
        return self._server.answered(verdicts.NOT_STORED)

    async def received(self, spool: Spool) -> str:
        intake = self._server.intake
        if spool.size > MAX_BYTES:
            return await intake.refuse(self._recipients, verdicts.TOO_LARGE)
        async with spool.loaded() as raw:
            return await intake.deliver(raw, self._origin(), self._recipients)

    def _origin(self) -> Origin:
        peer, session, envelope = self._connection.peer, self._connection.session, self._connection.envelope
        assert peer is not None and session and envelope
        sender = "" if envelope.mail_from == "<>" else envelope.mail_from or ""
        trusted = not peer.is_unspecified and within(peer, self._server.settings.smtp_trusted_relays)
        return Origin(str(peer), session.host_name or "", sender, trusted)


def _declared_size(envelope: Envelope) -> int:
    sizes = (option.removeprefix("SIZE=") for option in envelope.mail_options if option.startswith("SIZE="))
    return max((int(size) for size in sizes if size.isdecimal()), default=0)
