"""IMAPClient on a socket that is already connected, with bounded answers and an IDLE that misses nothing."""

import imaplib
import socket
import ssl
import time
from typing import Any

from imapclient import IMAPClient

_MOST_BYTES = 64 * 2**20

# A SEARCH is answered on one line, and imaplib's own limit would stop at about 140,000 mails.
vars(imaplib)["_MAXLINE"] = 16 * 2**20


class _Imap(imaplib.IMAP4):
    def __init__(self, host: str, connection: socket.socket) -> None:
        self._connection = connection
        self.bytes_left = _MOST_BYTES
        super().__init__(host)

    def _create_socket(self, _: float | None) -> socket.socket:
        return self._connection

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._spend(len(line))
        return line

    def _spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise self.abort("its answer was far larger than what was asked for")


class Client(IMAPClient):  # type: ignore[misc]
    """Every method blocks. TLS is up once this is built."""

    def __init__(
        self, connection: socket.socket, host: str, tls: ssl.SSLContext, starttls: bool, timeout: float
    ) -> None:
        connection.settimeout(timeout)
        self._connection = connection if starttls else tls.wrap_socket(connection, server_hostname=host)
        self._refuses_idle = False
        super().__init__(host, ssl=False, timeout=timeout)
        self.normalise_times = False
        # At IMAPClient's level imaplib formats every answer, whole mails included, for a log that is off.
        self._imap.debug = 0
        if starttls:
            self.starttls(tls)

    def renew_allowance(self) -> None:
        self._imap.bytes_left = _MOST_BYTES

    def examine(self, folder: str) -> dict[bytes, Any]:
        """Open `folder` read-only, and forget the announcements that this answers."""
        state: dict[bytes, Any] = self.select_folder(folder, readonly=True)
        self._imap.untagged_responses.clear()
        return state

    def idle_for(self, seconds: float) -> bool:
        """Wait for mail that came after `examine`. False, at once, if the server has no IDLE."""
        if self._refuses_idle or not self.has_capability("IDLE") or not self._start_idle():
            self._refuses_idle = True
            return False
        deadline = time.monotonic() + seconds
        news = self.idle_check(0)
        # An announcement made during an earlier command is not made again.
        while "EXISTS" not in self._imap.untagged_responses and not any(b"EXISTS" in line for line in news):
            left = deadline - time.monotonic()
            if left <= 0 or not (news := self.idle_check(left)):
                break
        self.idle_done()
        return True

    def _start_idle(self) -> bool:
        """IMAPClient's `idle` raises if an announcement comes before the go-ahead."""
        self._idle_tag = self._imap._command("IDLE")
        while self._imap._get_response() is not None:
            if self._imap.tagged_commands[self._idle_tag]:
                return False
        return True

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Imap(self.host, self._connection)

    def _poll_socket(self, sock: socket.socket, timeout: float) -> object:
        """What came in one packet with the go-ahead is buffered already, where a poll cannot see it."""
        return timeout == 0 or super()._poll_socket(sock, timeout)
