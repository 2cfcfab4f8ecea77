"""Delivery to one SMTP server."""

import asyncio
import contextlib
import copy
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from email.message import EmailMessage
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urlsplit

from firelane_platform.mail.composing import POLICY, parse_mailbox
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings

if TYPE_CHECKING:
    from aiosmtplib import SMTP

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


class MailFailed(Exception):
    """The server did not confirm the message."""


class MailNotSent(MailFailed):
    """Nobody got the message, and the trouble may pass. Safe to retry."""


class MailRefused(MailFailed):
    """Nobody got the message, and a retry would end the same way."""


class MailOutcomeUnknown(MailFailed):
    """The message was on its way when the server went silent."""


class MailClient:
    """`token_provider` gives an access token for XOAUTH2 as the URL's user. `timeout` is for each reply."""

    def __init__(
        self,
        smtp_url: str | None,
        sender: str,
        ssl_context: ssl.SSLContext | None = None,
        token_provider: Callable[[], Awaitable[str]] | None = None,
        timeout: float = 30,
    ) -> None:
        self.sender = sender
        self.configured = bool(smtp_url)
        self._options = _options(smtp_url) if smtp_url else {}
        self._options |= {"tls_context": ssl_context, "timeout": timeout}
        if token_provider:
            self._options |= {"oauth_token_generator": token_provider, "password": None}

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """For the organization's own server."""
        return cls(settings.smtp_url.get_secret_value() if settings.smtp_url else None, settings.mail_from)

    async def send(self, message: EmailMessage, recipients: Sequence[str] | None = None) -> dict[str, str]:
        """Send to `recipients`, or else to To, Cc and Bcc. Raises MailFailed.

        Returns the server's reason for each recipient that it refused while accepting others.
        """
        sender, addresses = self._envelope(message, recipients)
        utf8 = not (sender + "".join(addresses)).isascii()
        data = await asyncio.to_thread(_flatten, message)
        async with self._connection() as smtp:
            refused = await _address(smtp, sender, addresses, utf8)
            try:
                await smtp.data(data)
            except OSError as error:
                raise MailOutcomeUnknown(f"{smtp.hostname} did not confirm the mail: {error}") from error
        return refused

    async def check(self) -> None:
        """Raise Unavailable unless the server lets us connect and sign in."""
        try:
            async with self._connection() as smtp:
                await smtp.noop()
        except MailFailed as failure:
            raise Unavailable(str(failure)) from failure

    def _envelope(self, message: EmailMessage, recipients: Sequence[str] | None) -> tuple[str, list[str]]:
        if recipients is None:
            recipients = _addresses(message, "To", "Cc", "Bcc")
        try:
            senders = _addresses(message, "Sender", "From") or [self.sender]
            sender, *addresses = (parse_mailbox(text)[1] for text in (senders[0], *recipients))
        except ValueError as error:
            raise MailRefused(str(error)) from None
        if not addresses:
            raise MailRefused("The mail has no recipient")
        return sender, list(dict.fromkeys(addresses))

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator["SMTP"]:
        if not self.configured:
            raise MailRefused("No mail server is configured: set FIRELANE_SMTP_URL")
        import aiosmtplib

        smtp = aiosmtplib.SMTP(**self._options)
        try:
            await smtp.connect()
            yield smtp
            with contextlib.suppress(aiosmtplib.SMTPException, OSError):
                await smtp.quit(timeout=1)
        except aiosmtplib.SMTPResponseException as error:
            kind = MailRefused if error.code >= 500 else MailNotSent
            raise kind(f"{smtp.hostname} answered {error.code} {error.message}") from error
        except OSError as error:
            raise MailNotSent(f"Could not reach the mail server {smtp.hostname}: {error}") from error
        except aiosmtplib.SMTPException as error:
            raise MailRefused(f"{smtp.hostname} cannot take this mail: {error}") from error
        finally:
            smtp.close()


async def _address(smtp: "SMTP", sender: str, recipients: list[str], utf8: bool) -> dict[str, str]:
    """Everything before DATA, kept apart because a failure here has certainly delivered nothing."""
    from aiosmtplib import SMTPRecipientRefused

    encoding = "utf-8" if utf8 else "ascii"
    await smtp.mail(sender, options=["SMTPUTF8"] if utf8 else [], encoding=encoding)
    refused = {}
    for recipient in recipients:
        try:
            await smtp.rcpt(recipient, encoding=encoding)
        except SMTPRecipientRefused as error:
            refused[recipient] = f"{error.code} {error.message}"
    if len(refused) < len(recipients):
        return refused
    kind = MailRefused if all(reason.startswith("5") for reason in refused.values()) else MailNotSent
    reasons = "; ".join(f"{recipient}: {reason}" for recipient, reason in refused.items())
    raise kind(f"{smtp.hostname} refused every recipient ({reasons})")


def _addresses(message: EmailMessage, *names: str) -> list[str]:
    headers = [header for name in names for header in message.get_all(name, [])]
    return [address.addr_spec for header in headers for address in header.addresses]


def _flatten(message: EmailMessage) -> bytes:
    visible = copy.copy(message)
    del visible["Bcc"]
    raw_utf8 = not "".join(_addresses(visible, "From", "Sender", "To", "Cc", "Reply-To")).isascii()
    return visible.as_bytes(policy=POLICY.clone(utf8=raw_utf8))


def _options(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _PORTS[parts.scheme]
        valid = parts.scheme in _PORTS and parts.hostname and url.count("@") == parts.netloc.count("@")
    except (ValueError, KeyError):
        valid = False
    if not valid:
        raise ValueError(
            "FIRELANE_SMTP_URL must be smtp://, smtp+starttls:// or smtps://, then "
            "[user:password@]host[:port], with any special character in the user or password percent-encoded"
        )
    return {
        "hostname": parts.hostname,
        "port": port,
        "username": unquote(parts.username) if parts.username else None,
        "password": unquote(parts.password) if parts.password else None,
        "use_tls": parts.scheme == "smtps",
        # None upgrades if the server offers to, so that a password is not sent in the clear needlessly.
        "start_tls": None if parts.scheme == "smtp" and parts.username else parts.scheme == "smtp+starttls",
    }
