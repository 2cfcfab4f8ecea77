"""Staying connected to one folder."""

import asyncio
import imaplib
import logging
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping

from imapclient.exceptions import LoginError

from firelane_contracts.catalog import Catalog, MissingSecret
from firelane_ingest_email.mailbox.folder import Folder
from firelane_ingest_email.mailbox.ledger import Ledger
from firelane_ingest_email.mailbox.session import Session, connect
from firelane_ingest_email.mailbox.watches import Watch
from firelane_ingest_email.reading import MailReader
from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.egress.dialing import NotPermitted, trusting
from firelane_platform.oauth import AccessTokens, NoToken
from firelane_platform.outage import Unavailable, backoff
from firelane_platform.service import Parts
from firelane_platform.vault import WrongKey

log = logging.getLogger(__name__)

_LONGEST_DELAY = 300
_TIMEOUTS_IN_A_BLIP = 2


class Watcher:
    def __init__(
        self,
        watch: Watch,
        ledger: Ledger,
        parts: Parts,
        catalog: Catalog,
        reader: MailReader,
        tokens: AccessTokens,
    ) -> None:
        self._watch = watch
        self._mailbox = watch.mailbox.mailbox
        self._ledger = ledger
        self._parts = parts
        self._catalog = catalog
        self._tokens = tokens
        self._folder = Folder(watch, ledger, reader)
        self._credential = ""
        self._delays = self._fresh_delays()

    async def run(self) -> None:
        """Until cancelled."""
        while True:
            try:
                await self._follow()
            except Exception as error:
                cause = self._described(error)
                log.warning(cause, extra={"mailbox": self._watch.mailbox.name})
                await self._ledger.failed(cause, _TIMEOUTS_IN_A_BLIP * self._mailbox.timeout.seconds)
            await asyncio.sleep(next(self._delays))

    async def _follow(self) -> None:
        secrets = self._catalog.secrets_of(self._watch.mailbox, self._parts.vault.open)
        tls = await asyncio.to_thread(trusting, self._mailbox.ca)
        self._credential = await self._fetch_credential(secrets, tls)
        async with connect(self._mailbox, EgressPolicy(self._parts.settings.egress_allow), tls) as session:
            await self._sign_in(session)
            signed_in = time.monotonic()
            while True:
                await self._folder.look(session)
                await self._ledger.answered(self._watch.mailbox.name)
                try:
                    await session.wait()
                finally:
                    # Not at sign-in: a server that drops every connection at once must not be hammered.
                    if time.monotonic() - signed_in > self._mailbox.timeout.seconds:
                        self._delays = self._fresh_delays()

    async def _fetch_credential(self, secrets: Mapping[str, str], tls: ssl.SSLContext) -> str:
        if oauth := self._mailbox.oauth:
            return await self._tokens.get(oauth.token_url, oauth.fields(secrets), tls)
        return secrets[self._mailbox.secret or ""]

    async def _sign_in(self, session: Session) -> None:
        try:
            await (session.sign_in_with_token if self._mailbox.oauth else session.sign_in)(self._credential)
        except LoginError:
            self._tokens.reject(self._credential)
            raise

    def _fresh_delays(self) -> Iterator[float]:
        return backoff(0.25, min(self._mailbox.poll.seconds, _LONGEST_DELAY))

    def _described(self, error: Exception) -> str:
        text = _cause(error, self._mailbox.host, self._watch.folder)
        # The server's own words are quoted, and it may repeat what it was sent, with backslashes added.
        if credential := self._credential.replace("\\", ""):
            text = text.replace("\\", "").replace(credential, "***")
        return "".join(filter(str.isprintable, text[:400]))


def _cause(error: Exception, host: str, folder: str) -> str:
    match error:
        case MissingSecret() | WrongKey() | NotPermitted() | NoToken() | Unavailable():
            return str(error)
        case LoginError():
            # IMAPClient hands the server's answer on as the repr of its bytes.
            return f"{host} refused the sign-in: " + re.sub(r"^b'(.*)'$", r"\1", str(error))
        case ssl.SSLCertVerificationError():
            return f"The TLS certificate of {host} was rejected: {error.verify_message}"
        case ssl.SSLError():
            return f"TLS with {host} failed ({error.reason}). Check the mailbox's port, tls and ca."
        case TimeoutError():
            return f"{host} did not answer in time"
        case socket.gaierror():
            return f"The name {host} could not be resolved"
        case OSError() | imaplib.IMAP4.abort():
            return f"The connection to {host} failed: {error}"
        case imaplib.IMAP4.error():
            return f"Could not read the folder {folder!r} on {host}: {error}"
    log.error("Unexpected fault in a mailbox watcher", exc_info=error)
    return f"{host} gave an answer that could not be handled ({type(error).__name__})"
