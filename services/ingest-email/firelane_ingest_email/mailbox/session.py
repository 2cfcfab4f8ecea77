"""One IMAP connection, used from the event loop."""

import asyncio
import concurrent.futures
import contextlib
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from firelane_contracts.definitions.mailbox import Mailbox
from firelane_ingest_email.mailbox.protocol import Client
from firelane_platform.egress.addresses import EgressPolicy, canonical_host
from firelane_platform.egress.dialing import dial

T = TypeVar("T")

_DAY = 86400
# A server that keeps trickling is never silent. This many timeouts let 40 MB through at 70 KB/s by default.
_TIMEOUTS_FOR_A_CALL = 20


class Listed(NamedTuple):
    uid: int
    size: int
    arrived: float | None


class Session:
    """Raises OSError or imaplib.IMAP4.error, after which it is of no more use."""

    def __init__(self, client: Client, mailbox: Mailbox) -> None:
        self._client = client
        self._mailbox = mailbox

    async def sign_in(self, password: str) -> None:
        username = self._mailbox.username
        # LOGIN takes only ASCII, and imaplib would send a line break in it as the start of another command.
        simple = (username + password).isascii() and password.isprintable()
        name = username if not simple or username.isalnum() else _quoted(username)
        await self._call(self._client.login if simple else self._client.plain_login, name, password)

    async def sign_in_with_token(self, token: str) -> None:
        await self._call(self._client.oauth2_login, self._mailbox.username, token)

    async def open(self, folder: str) -> tuple[int, int]:
        """The folder's UIDVALIDITY, and a UID that none of its mail exceeds and all later mail will."""
        state = await self._call(self._client.examine, folder)
        if b"UIDNEXT" in state:
            return state[b"UIDVALIDITY"], state[b"UIDNEXT"] - 1
        last = await self._call(self._client.search, "UID *") if state[b"EXISTS"] else []
        return state[b"UIDVALIDITY"], max(last, default=0)

    async def search(self, first: int, last: int, since: float = 0) -> list[int]:
        """The UIDs in that range, less most of those that arrived before `since`."""
        if first > last:
            return []
        criteria: list[object] = ["UID", f"{first}:{last}"]
        if since > _DAY:
            # SINCE takes a date, in a zone of the server's choosing.
            criteria += ["SINCE", datetime.fromtimestamp(since - _DAY, UTC).date()]
        return [uid for uid in await self._call(self._client.search, criteria) if first <= uid <= last]

    async def list_mail(self, uids: Sequence[int]) -> list[Listed]:
        answers = await self._fetch(uids, "RFC822.SIZE", "INTERNALDATE")
        return [
            Listed(uid, facts[b"RFC822.SIZE"], facts[b"INTERNALDATE"] and facts[b"INTERNALDATE"].timestamp())
            for uid, facts in answers.items()
            if facts.keys() >= {b"RFC822.SIZE", b"INTERNALDATE"}
        ]

    async def download(self, uids: Sequence[int], section: str, most: int) -> dict[int, bytes]:
        """Up to `most` bytes of each, without marking it read. Mail that is gone is left out."""
        answers = await self._fetch(uids, f"BODY.PEEK[{section}]<0.{most}>")
        return {
            uid: value
            for uid, parts in answers.items()
            for name, value in parts.items()
            if name.startswith(b"BODY[") and isinstance(value, bytes)
        }

    async def wait(self) -> None:
        """Return when mail is announced, or after the poll interval."""
        seconds = self._mailbox.poll.seconds
        if not await self._call(self._client.idle_for, seconds, extra_time=seconds):
            await asyncio.sleep(seconds)

    async def _fetch(self, uids: Sequence[int], *items: str) -> dict[int, dict[bytes, Any]]:
        return await self._call(self._client.fetch, uids, items) if uids else {}

    async def _call(self, method: Callable[..., T], *arguments: object, extra_time: float = 0) -> T:
        self._client.renew_allowance()
        async with asyncio.timeout(_TIMEOUTS_FOR_A_CALL * self._mailbox.timeout.seconds + extra_time):
            return await _in_thread(partial(method, *arguments))


@contextlib.asynccontextmanager
async def connect(mailbox: Mailbox, policy: EgressPolicy, tls: ssl.SSLContext) -> AsyncIterator[Session]:
    timeout = mailbox.timeout.seconds
    connection = await dial(policy, mailbox.host, mailbox.effective_port, timeout)
    # The thread owns `connection`. Shutting its twin down wakes that thread, whatever it is waiting for.
    with connection.dup() as twin:
        try:
            start = partial(Client, connection, canonical_host(mailbox.host), tls, mailbox.starttls, timeout)
            yield Session(await asyncio.wait_for(_in_thread(start), _TIMEOUTS_FOR_A_CALL * timeout), mailbox)
        finally:
            with contextlib.suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)


def _quoted(text: str) -> str:
    """imaplib quotes the password, but sends the username as it is."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


async def _in_thread(work: Callable[[], T]) -> T:
    """A thread of its own: IDLE would occupy a pool's for minutes, and exit waits for a pool's."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, name="imap", daemon=True).start()
    return await asyncio.wrap_future(outcome)
