"""A loopback proxy that treats connections as a bad network does."""

import asyncio
import re

# Postgres's CommandComplete messages.
_COMMITTED = b"C\0\0\0\x0bCOMMIT\0"
_WROTE = re.compile(rb"C\0\0\0.(?:INSERT 0|UPDATE|DELETE) [1-9]", re.DOTALL)
# Longer than work may take to move again, so that tidying up is never what rescued a client.
_HANG_SECONDS = 60


class Proxy:
    def __init__(self, port, upstream):
        self.port = port
        self.upstream = upstream
        self.links = set()
        self.hanging = False
        self.loses_commit = None
        """Asked, for each commit that wrote something, whether to cut the connection before its answer."""

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Link(self).client, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.cut()

    async def cut(self):
        for link in list(self.links):
            link.cut()

    async def hang(self, seconds):
        """Connections that are open, or opened meanwhile, go silent for good. Neither end is told."""
        self.hanging = True
        for link in list(self.links):
            link.silence()
        await asyncio.sleep(seconds)
        self.hanging = False

    async def stall(self, seconds):
        """What open connections send arrives late."""
        ends = [link.client.transport for link in self.links]
        for transport in ends:
            transport.pause_reading()
        await asyncio.sleep(seconds)
        for transport in ends:
            if not transport.is_closing():
                transport.resume_reading()


class _End(asyncio.Protocol):
    transport = None

    def __init__(self, made, received, lost):
        self._made, self.data_received, self.connection_lost = made, received, lost

    def connection_made(self, transport):
        self.transport = transport
        self._made()


class _Link:
    def __init__(self, proxy):
        self._proxy = proxy
        self._silent = self._wrote = False
        self._early = []
        self.client = _End(self._accepted, self._from_client, self._closed)
        self.server = _End(self._connected, self._from_server, self._closed)

    def cut(self):
        self._proxy.links.discard(self)
        for end in (self.client, self.server):
            if end.transport:
                end.transport.abort()

    def silence(self):
        self._silent = True
        self._proxy.links.discard(self)
        asyncio.get_running_loop().call_later(_HANG_SECONDS, self.cut)

    def _accepted(self):
        if self._proxy.hanging:
            self.silence()
        else:
            self._proxy.links.add(self)
            self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        try:
            await loop.create_connection(lambda: self.server, "127.0.0.1", self._proxy.upstream)
        except OSError:
            self.cut()

    def _connected(self):
        self._pass(self.server, b"".join(self._early))
        if self.client.transport.is_closing():
            self._closed(None)

    def _from_client(self, data):
        if self.server.transport:
            self._pass(self.server, data)
        else:
            self._early.append(data)

    def _from_server(self, data):
        if self._proxy.loses_commit:
            self._wrote = self._wrote or bool(_WROTE.search(data))
            if _COMMITTED in data:
                wrote, self._wrote = self._wrote, False
                if wrote and self._proxy.loses_commit():
                    self.cut()
        self._pass(self.client, data)

    def _pass(self, end, data):
        if not self._silent and not end.transport.is_closing():
            end.transport.write(data)

    def _closed(self, _):
        if not self._silent:
            self._proxy.links.discard(self)
            for end in (self.client, self.server):
                if end.transport:
                    end.transport.close()
