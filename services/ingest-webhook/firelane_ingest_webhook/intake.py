"""Accepting a verified delivery once, within its webhook's rate."""

import asyncio

from firelane_contracts import ids
from firelane_ingest_webhook import answers, fires, identity
from firelane_ingest_webhook.answers import Answer, TurnedAway
from firelane_ingest_webhook.hooks import Hook
from firelane_ingest_webhook.identity import Identity
from firelane_ingest_webhook.quotas import Quotas
from firelane_ingest_webhook.request import Request
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts

_HINT_SECONDS = 24 * 3600
_ANY_BODY = "*"


class Intake:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._quotas = Quotas(parts.coordination)
        self._under_way: dict[str, asyncio.Future[bool]] = {}
        """By run id. The result says whether the bus failed."""

    async def accept(self, hook: Hook, request: Request) -> Answer:
        """Raises TurnedAway or Unavailable."""
        named = await identity.of(request, hook)
        if named is None:
            return await self._store(hook, request, ids.fresh(), None)
        while (earlier := self._under_way.get(named.run)) is not None:
            # Each copy waiting out the outage in turn would keep the last one for minutes.
            if await asyncio.shield(earlier):
                raise Unavailable("An earlier copy of this delivery could not be stored")
        turn = self._under_way[named.run] = asyncio.get_running_loop().create_future()
        failed = False
        try:
            return await self._once(hook, request, named)
        except Unavailable:
            failed = True
            raise
        finally:
            del self._under_way[named.run]
            turn.set_result(failed)

    async def _once(self, hook: Hook, request: Request, named: Identity) -> Answer:
        hint = await self._parts.coordination.recall(named.run)
        if hint is None:
            answer = await self._store(hook, request, *named)
            self._parts.coordination.remember(named.run, named.digest or _ANY_BODY, _HINT_SECONDS)
            return answer
        headers = self._quotas.standing(hook)
        if named.digest is None or hint in (named.digest, _ANY_BODY):
            return answers.accepted(named.run, hook.entry.target_id, True, headers)
        detail = f"This idempotency key was used for run {named.run}, with another body."
        raise TurnedAway(409, "key_reused", detail, headers)

    async def _store(self, hook: Hook, request: Request, run: str, digest: str | None) -> Answer:
        headers = await self._quotas.take(hook)
        try:
            await fires.publish(self._parts, hook, request, run, digest)
        except Unavailable:
            await self._quotas.give_back(hook)
            raise
        return answers.accepted(run, hook.entry.target_id, False, headers)
