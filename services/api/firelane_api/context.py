"""What every operation is given."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Concatenate

from sqlalchemy import Connection

from firelane_api.callers import Callers
from firelane_api.letter_index import LetterIndex
from firelane_api.table_writes import TableWrites
from firelane_contracts.catalog import Catalog
from firelane_contracts.mailboxes import MailboxStates
from firelane_platform.database import P, T
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts
from firelane_store.outbox import Store

_CATCH_UP_SECONDS = 2.0


@dataclass(frozen=True)
class Context:
    parts: Parts
    catalog: Catalog
    store: Store
    mailboxes: MailboxStates = field(default_factory=MailboxStates)
    applying: asyncio.Lock = field(default_factory=asyncio.Lock)

    @cached_property
    def callers(self) -> Callers:
        return Callers(self.store, self.parts.settings.public_url)

    @cached_property
    def letters(self) -> LetterIndex:
        return LetterIndex(self.parts.bus)

    @cached_property
    def tables(self) -> TableWrites:
        return TableWrites(self.store)

    async def change(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A write that alters the catalog or access, which holds in this process by the time it returns.

        While the bus is away the change is committed all the same, and the outbox delivers it later.
        """
        result = await self.store.write(work, *args, **kwargs)
        self.callers.forget()
        await self.store.flush()
        await self.refresh()
        return result

    async def refresh(self) -> None:
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await self.parts.definitions.catch_up()
