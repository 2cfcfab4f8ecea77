"""Connections for protocols other than HTTP, to hosts that users choose."""

import asyncio
import functools
import socket
import ssl

from firelane_platform.egress.addresses import EgressPolicy, canonical_host


class NotPermitted(Exception):
    """The egress policy allows none of the host's addresses."""


async def dial(policy: EgressPolicy, host: str, port: int, timeout: float) -> socket.socket:
    """A connected, non-blocking socket. The address that is checked is the one dialled. Raises OSError."""
    loop = asyncio.get_running_loop()
    try:
        name = canonical_host(host)
    except ValueError:
        raise NotPermitted(f"{host} is not a valid host name") from None
    found = await asyncio.wait_for(loop.getaddrinfo(name, port, type=socket.SOCK_STREAM), timeout)
    failure: Exception = NotPermitted(
        f"{host} is not a public address. To reach it, add it to FIRELANE_EGRESS_ALLOW."
    )
    for family, kind, protocol, _, address in found:
        if policy.permits(host, str(address[0])):
            try:
                return await _connected(socket.socket(family, kind, protocol), address, timeout)
            except OSError as error:
                failure = error
    raise failure


@functools.lru_cache(maxsize=32)
def trusting(certificates: str | None) -> ssl.SSLContext:
    """Verifies against the system's certificates and these, in PEM. It blocks, and raises ssl.SSLError."""
    context = ssl.create_default_context()
    if certificates:
        context.load_verify_locations(cadata=certificates.encode("ascii", "ignore").decode())
    return context


async def _connected(connection: socket.socket, address: tuple[object, ...], timeout: float) -> socket.socket:
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.wait_for(asyncio.get_running_loop().sock_connect(connection, address), timeout)
    except BaseException:
        connection.close()
        raise
    return connection
