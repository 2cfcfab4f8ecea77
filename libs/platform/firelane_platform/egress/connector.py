"""The point where a request gets its connection, and so where the egress policy is enforced."""

import asyncio
import socket
import ssl
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
from yarl import URL

from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.egress.exchange import Line

_NO_TIMEOUT = aiohttp.ClientTimeout()


@dataclass(slots=True)
class Attempt:
    """How far one exchange with one host got."""

    host: str
    refused: bool = False
    dialled: bool = False
    connected: bool = False


_current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


class GuardedConnector(aiohttp.TCPConnector):
    """Resolves, dials and shakes hands. Keeping connections is left to the pool."""

    def __init__(self, policy: EgressPolicy, ssl_context: ssl.SSLContext | None) -> None:
        super().__init__(limit=0, socket_factory=self._open_socket, ssl=ssl_context or True)
        self._policy = policy

    async def open(self, origin: URL, attempt: Attempt) -> Line:
        _current_attempt.set(attempt)
        # Only says where to connect; it is never sent.
        request = aiohttp.ClientRequest("GET", origin, loop=asyncio.get_running_loop())
        connection = await self.connect(request, [], _NO_TIMEOUT)
        if connection.transport is None or connection.transport.is_closing():
            connection.close()
            raise ConnectionError
        return Line(connection.transport, connection.close)

    def _open_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        """Unlike a resolver, this sees IP literals too, and the very address that will be dialled."""
        family, kind, protocol, _, (ip, *_) = address
        attempt = _current_attempt.get()
        if not self._policy.permits(attempt.host, str(ip)):
            attempt.refused = True
            raise PermissionError("an address was refused by FIRELANE_EGRESS_ALLOW")
        attempt.dialled = True
        return socket.socket(family, kind, protocol)
