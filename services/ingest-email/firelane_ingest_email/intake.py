"""From a received mail to its fires on the bus, and the answer for its sender."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Sequence

from cachetools import TTLCache

from firelane_contracts import ids, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.definitions.email import canonical_domain
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import Fire, Refusal
from firelane_ingest_email import verdicts
from firelane_ingest_email.envelope import Origin, Recipient
from firelane_ingest_email.quotas import Quotas
from firelane_ingest_email.reading import Mail, MailReader, Options
from firelane_ingest_email.screening import Screening
from firelane_ingest_email.verdicts import ACCEPTED, Verdict
from firelane_platform.bus import Message
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts

_CATCH_UP_SECONDS = 2.5

Target = tuple[AutomationEntry, Recipient]


class Intake:
    """Every method raises Unavailable when the sender should try again."""

    def __init__(self, parts: Parts, catalog: Catalog, reader: MailReader, screening: Screening) -> None:
        self._parts = parts
        self._catalog = catalog
        self._reader = reader
        self._screening = screening
        self._recorded: TTLCache[str, bool] = TTLCache(10_000, ttl=60)
        try:
            self.domain = canonical_domain(parts.settings.mail_domain)
        except ValueError as error:
            raise ValueError(f"FIRELANE_MAIL_DOMAIN: {error}") from None

    async def recipient(self, address: str) -> Recipient | None:
        """None if no trigger has this address."""
        if (recipient := self._ours(address)) is None:
            return None
        if not self._parts.definitions.caught_up.is_set():
            raise Unavailable("The definitions have not been read yet")
        if self._entry(recipient) is None:
            try:
                await asyncio.wait_for(self._parts.definitions.catch_up(), _CATCH_UP_SECONDS)
            except TimeoutError:
                raise Unavailable("The newest definitions could not be read in time") from None
        return recipient if self._entry(recipient) else None

    async def refuse(self, recipients: Sequence[Recipient], verdict: Verdict) -> str:
        """Record the same refusal at each recipient's trigger."""
        await self._publish([], [(entry, verdict) for entry, _ in self._targets(recipients)])
        return verdict.reply

    async def deliver(self, raw: bytes, origin: Origin, recipients: Sequence[Recipient]) -> str:
        if not origin.trusted:
            await self._screening.prepare()
        private = {recipient.local for recipient in recipients}
        mail = await self._reader.read(
            raw, Options(private, signed=not origin.trusted, bounce=not origin.sender)
        )
        if (refusal := mail.refusal) and mail.parsed.problem:
            return await self.refuse(recipients, Verdict(f"552 5.3.4 {refusal.detail}", refusal))
        # Looked up anew: an address may have been rotated, or a trigger closed, while the mail was arriving.
        if not (targets := self._targets(recipients)):
            return verdicts.UNKNOWN
        screened = await self._screening.verdicts(mail, origin, [entry for entry, _ in targets], private)
        quotas = Quotas(self._parts.coordination)
        try:
            reply = await self._store(mail, zip(targets, screened, strict=True), private, quotas)
            quotas.keep()
            return reply
        finally:
            await quotas.give_back()

    async def _store(
        self, mail: Mail, screened: Iterable[tuple[Target, Verdict]], private: set[str], quotas: Quotas
    ) -> str:
        at, private = time.time(), private | self._named_triggers(mail)
        fires, outcomes = [], []
        for (entry, recipient), verdict in screened:
            if verdict.reply == ACCEPTED and (instead := await quotas.take(entry, mail.run_id(entry))):
                verdict = instead
            elif verdict.reply == ACCEPTED:
                fire = mail.fire(
                    entry,
                    at,
                    tag=recipient.tag,
                    private=private,
                    open_sender=verdict.stranger or None,
                    origin={"sender": "unverified" if verdict.stranger else "allowed"},
                )
                fires.append(await fire)
            outcomes.append((entry, verdict))
        await self._publish(fires, outcomes)
        return verdicts.one_reply([verdict.reply for _, verdict in outcomes])

    async def _publish(self, fires: list[Message], outcomes: list[tuple[AutomationEntry, Verdict]]) -> None:
        refused = [_refused(entry, verdict.refusal) for entry, verdict in outcomes if verdict.refusal]
        new = [fire for fire in refused if fire.id not in self._recorded]
        if messages := fires + [Message(topics.FIRES, fire.encode()) for fire in new]:
            await self._parts.bus.publish(messages)
        for fire in new:
            self._recorded[fire.id] = True

    def _targets(self, recipients: Sequence[Recipient]) -> list[Target]:
        """A trigger that is named twice runs once, with the first tag."""
        targets: dict[str, Target] = {}
        for recipient in recipients:
            if entry := self._entry(recipient):
                targets.setdefault(entry.id, (entry, recipient))
        return list(targets.values())

    def _named_triggers(self, mail: Mail) -> set[str]:
        """Others that the mail went to, in a delivery of their own."""
        named = map(self._ours, (*mail.parsed.heading["to"], *mail.parsed.heading["cc"]))
        return {recipient.local for recipient in named if recipient and self._entry(recipient)}

    def _ours(self, address: str) -> Recipient | None:
        local_part, _, domain = address.rpartition("@")
        with contextlib.suppress(ValueError):
            if local_part.isprintable() and canonical_domain(domain) == self.domain:
                return Recipient.of(local_part)
        return None

    def _entry(self, recipient: Recipient) -> AutomationEntry | None:
        entry = self._catalog.at_endpoint(ids.lookup(recipient.local))
        return entry if entry and entry.trigger.email else None


def _refused(entry: AutomationEntry, refusal: Refusal) -> Fire:
    at = time.time()
    return entry.fire(ids.for_refusal(entry.id, refusal.reason, at), at, refusal=refusal)
