"""Delivery to an SMTP server that a user chose, and so only where the egress policy permits."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, NamedTuple

from firelane_platform.egress.addresses import EgressPolicy, canonical_host
from firelane_platform.egress.dialing import NotPermitted, dial
from firelane_platform.mail.client import MailClient, MailNotSent, MailRefused

if TYPE_CHECKING:
    from aiosmtplib import SMTP

_BAD_CREDENTIALS = 535


class Account(NamedTuple):
    host: str
    port: int
    starttls: bool
    tls: ssl.SSLContext
    username: str
    credential: str
    oauth: bool
    """The credential is an access token and not a password."""


class GuardedMailClient(MailClient):
    """Always over verified TLS. It sends one mail at a time."""

    def __init__(self, account: Account, sender: str, policy: EgressPolicy, timeout: float) -> None:
        super().__init__(None, sender, account.tls, self._token if account.oauth else None, timeout)
        self.configured = True
        self.sign_in_refused = False
        self._account = account
        self._policy = policy
        self._timeout = timeout
        self._options |= {
            "username": account.username,
            "password": None if account.oauth else account.credential,
            "use_tls": not account.starttls,
            "start_tls": account.starttls,
        }

    async def _token(self) -> str:
        return self._account.credential

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator["SMTP"]:
        host = self._account.host
        try:
            connection = await dial(self._policy, host, self._account.port, self._timeout)
        except NotPermitted as refusal:
            raise MailRefused(str(refusal)) from None
        except OSError as error:
            raise MailNotSent(
                f"Could not reach the mail server {host}: {str(error) or 'timed out'}"
            ) from None
        # The event loop's transport owns the socket from here on, and closes it.
        self._options |= {"sock": connection, "hostname": canonical_host(host)}
        try:
            async with super()._connection() as smtp:
                yield smtp
        except MailRefused as refusal:
            self.sign_in_refused = getattr(refusal.__cause__, "code", None) == _BAD_CREDENTIALS
            raise
