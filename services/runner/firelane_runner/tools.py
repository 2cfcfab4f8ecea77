"""What the runner's parts and its steps work with."""

from dataclasses import dataclass
from functools import cached_property

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_platform.egress.http import HttpClient
from firelane_platform.mail import MailClient
from firelane_platform.oauth import AccessTokens
from firelane_platform.service import Parts
from firelane_runner.turns import Turns
from firelane_runner.watermark import Watermark
from firelane_store.outbox import Store


@dataclass(frozen=True)
class Tools:
    parts: Parts
    catalog: Catalog
    store: Store
    http: HttpClient

    @cached_property
    def mail(self) -> MailClient:
        return MailClient.of(self.parts.settings)

    @cached_property
    def access_tokens(self) -> AccessTokens:
        return AccessTokens(self.parts, topics.MAILBOXES)

    @cached_property
    def events_heard(self) -> Watermark:
        return Watermark(self.parts.bus)

    @cached_property
    def record_writes(self) -> Turns:
        """By definition, so that a flood from one does not fill the queue of steps that write."""
        return Turns(128, each=32)

    @cached_property
    def table_scans(self) -> Turns:
        """By table."""
        return Turns(max(self.parts.settings.database_pool_size // 4, 1), each=1)

    @property
    def public_url(self) -> str:
        return self.parts.settings.public_url

    def secret(self, name: str, project: str) -> str | None:
        entry = self.catalog.secret(name, project)
        return self.parts.vault.open(entry.value) if entry else None
