"""Loopback ports that stay free until they are used."""

import getpass
import socket
import tempfile
from pathlib import Path

from filelock import FileLock

# Below the range from which Linux and macOS pick the ports of outgoing connections.
_PORTS = range(20000, 32000)
_COUNTER = Path(tempfile.gettempdir(), f"firelane-test-ports-{getpass.getuser()}")


def free_port() -> int:
    """All processes share one counter, so a port comes up again only after all the others have."""
    with FileLock(f"{_COUNTER}.lock"):
        turn = int(_COUNTER.read_text() or 0) if _COUNTER.exists() else 0
        for step in range(turn + 1, turn + len(_PORTS)):
            if _can_bind(port := _PORTS[step % len(_PORTS)]):
                _COUNTER.write_text(str(step))
                return port
    raise RuntimeError(f"No port in {_PORTS} is free")


def _can_bind(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def exchange(port: int, request: bytes) -> bytes:
    """The start of the answer to `request`, or nothing if there is none."""
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=2) as connection:
            connection.sendall(request)
            return connection.recv(4096)
    except OSError:
        return b""
