"""The point where a request gets its connection, and so where the egress policy is enforced."""

import asyncio
import socket
import ssl
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from firelane_platform.egress.addresses import EgressPolicy

# Servers drop idle connections after as little as 2 s (Gunicorn), and a request that crosses with the close
# has an unknown outcome.
_KEEP_ALIVE = 1.5
_MOST_ORIGINS = 1024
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
    """Its pool is keyed by host, so a connection allowed for one name never serves another."""

    def __init__(self, policy: EgressPolicy, ssl_context: ssl.SSLContext | None) -> None:
        super().__init__(
            limit=0, keepalive_timeout=_KEEP_ALIVE, socket_factory=self._open_socket, ssl=ssl_context or True
        )
        self._policy = policy
        self._requests: dict[URL, aiohttp.ClientRequest] = {}

    async def open(self, origin: URL, attempt: Attempt) -> Connection:
        """From the pool, or newly dialled."""
        if (request := self._requests.get(origin)) is None:
            if len(self._requests) >= _MOST_ORIGINS:
                self._requests.clear()
            # Only says where to connect; it is never sent.
            request = self._requests[origin] = aiohttp.ClientRequest(
                "GET", origin, loop=asyncio.get_running_loop()
            )
        _current_attempt.set(attempt)
        connection = await self.connect(request, [], _NO_TIMEOUT)
        attempt.connected = True
        return connection

    def _open_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        """Unlike a resolver, this sees IP literals too, and the very address that will be dialled."""
        family, kind, protocol, _, (ip, *_) = address
        attempt = _current_attempt.get()
        if not self._policy.permits(attempt.host, str(ip)):
            attempt.refused = True
            raise PermissionError("an address was refused by FIRELANE_EGRESS_ALLOW")
        attempt.dialled = True
        return socket.socket(family, kind, protocol)
