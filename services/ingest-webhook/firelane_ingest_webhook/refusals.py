"""Leaving an entry in the history for what was turned away, without letting a flood fill it."""

import contextlib

from firelane_contracts import ids, jsontext, topics
from firelane_contracts.events import Refusal
from firelane_ingest_webhook import fires, identity
from firelane_ingest_webhook.answers import TurnedAway
from firelane_ingest_webhook.hooks import Hook
from firelane_ingest_webhook.request import Request
from firelane_platform.bus import Message
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts

KEPT_AN_HOUR = 1000


class Refusals:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._last_folded: dict[tuple[str, str], str] = {}

    async def record(self, hook: Hook, request: Request, turned: TurnedAway) -> None:
        """The sender's answer is the same whether or not the entry could be stored."""
        refusal = Refusal(reason=turned.reason, detail=jsontext.printable(str(turned)))
        with contextlib.suppress(Unavailable):
            if _is_worth_keeping(request, turned) and await self._has_room(hook):
                await self._keep(hook, request, refusal)
            else:
                await self._fold(hook, request.at, refusal)

    async def _has_room(self, hook: Hook) -> bool:
        return (await self._parts.coordination.take(f"refused:{hook.entry.id}", KEPT_AN_HOUR, 3600)).allowed

    async def _keep(self, hook: Hook, request: Request, refusal: Refusal) -> None:
        """Some senders never try again, so the payload is kept for a rerun. Tries of one share an entry."""
        named = await identity.of(request, hook)
        id = ids.derived(named.run, refusal.reason, named.digest) if named else ids.fresh()
        if named and refusal.reason != "key_reused":
            refusal.delivery = named.run
        await fires.publish(self._parts, hook, request, id, None, refusal)

    async def _fold(self, hook: Hook, at: float, refusal: Refusal) -> None:
        kind = (hook.entry.id, refusal.reason)
        id = ids.for_refusal(*kind, at)
        if self._last_folded.get(kind) == id:
            return
        self._last_folded[kind] = id
        try:
            fire = hook.entry.fire(id, at, refusal=refusal)
            await self._parts.bus.publish([Message(topics.FIRES, fire.encode())])
        except Unavailable:
            self._last_folded.pop(kind, None)
            raise


def _is_worth_keeping(request: Request, turned: TurnedAway) -> bool:
    # A stale delivery has a good signature, but anybody who saw it could be the one sending it.
    return turned.status == 409 or (request.signed_by is not None and turned.reason != "bad_signature")
