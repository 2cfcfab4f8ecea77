"""The webhook at each URL, with what can be worked out before a request arrives."""

import asyncio
import contextlib

from firelane_contracts import ids
from firelane_contracts.catalog import Catalog
from firelane_contracts.definitions.webhook import Webhook
from firelane_contracts.entries import AutomationEntry
from firelane_ingest_webhook import answers, schemes
from firelane_ingest_webhook.answers import TurnedAway
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts
from firelane_platform.vault import WrongKey

_GLANCE_SECONDS = 0.25


class Hook:
    def __init__(self, entry: AutomationEntry, webhook: Webhook) -> None:
        self.entry = entry
        self.webhook = webhook
        self.scheme = schemes.of(webhook)
        self.most_bytes = webhook.most_bytes
        self.rate = webhook.rate
        self.period = self.rate.period.seconds


class Hooks:
    def __init__(self, parts: Parts, catalog: Catalog) -> None:
        self._parts = parts
        self._catalog = catalog
        self._by_token: dict[str, Hook] = {}
        catalog.watch(lambda _: self._by_token.clear())

    async def at(self, token: str) -> Hook:
        """Raises TurnedAway, or Unavailable if the URL might be too new to be known here."""
        if not self._parts.definitions.caught_up.is_set():
            raise answers.unavailable("Firelane is starting.")
        if hook := self._known(token):
            return hook
        await self._parts.definitions.catch_up()
        if hook := self._known(token):
            return hook
        raise TurnedAway(404, "not_found", "No active webhook has this URL.")

    async def refresh(self) -> None:
        """Take in a change that may be on its way, if that is quick."""
        with contextlib.suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(_GLANCE_SECONDS):
                await self._parts.definitions.catch_up()

    def secrets(self, hook: Hook, now: float) -> list[str]:
        """Those that a signature may be made with, newest first."""
        if hook.webhook.secret:
            return self.named(hook, hook.webhook.secret, now)
        endpoint = hook.entry.endpoint
        if not (endpoint and endpoint.secret):
            raise _no_secret("This webhook has no secret yet: regenerate it.")
        return self._opened(endpoint.secret, endpoint.old_secret, endpoint.old_secret_until, now)

    def named(self, hook: Hook, name: str, now: float) -> list[str]:
        stored = self._catalog.secret(name, hook.entry.project)
        if stored is None:
            raise _no_secret(f"The secret {name} is not set, so no delivery can be checked.")
        return self._opened(stored.value, stored.old_value, stored.old_value_until, now)

    def _opened(self, current: str, old: str | None, until: float | None, now: float) -> list[str]:
        sealed = [current, old] if old and until and now < until else [current]
        try:
            # A secret read from a file often ends in a line break, which its issuer does not sign with.
            secrets = [secret for value in sealed if (secret := self._parts.vault.open(value).strip())]
        except WrongKey as error:
            raise _no_secret(str(error)) from None
        if not secrets:
            raise _no_secret("The secret is empty, so no delivery can be checked.")
        return secrets

    def _known(self, token: str) -> Hook | None:
        if token not in self._by_token:
            entry = self._catalog.at_endpoint(ids.lookup(token))
            if entry is None or entry.trigger.webhook is None:
                return None
            self._by_token[token] = Hook(entry, entry.trigger.webhook)
        return self._by_token[token]


def _no_secret(detail: str) -> TurnedAway:
    return answers.unavailable(detail, "missing_secret")
