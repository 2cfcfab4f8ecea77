"""Verify a request, publish a fire."""

import asyncio
import logging
from collections.abc import Mapping
from functools import cache

from prometheus_client import Counter

from firelane_contracts.catalog import Catalog
from firelane_contracts.tokens import dig
from firelane_ingest_webhook import answers, handshakes, reading, signatures
from firelane_ingest_webhook.answers import Answer, TurnedAway
from firelane_ingest_webhook.hooks import Hook, Hooks
from firelane_ingest_webhook.intake import Intake
from firelane_ingest_webhook.refusals import Refusals
from firelane_ingest_webhook.request import PREFIX, Request
from firelane_platform.outage import Unavailable
from firelane_platform.service import Asgi, Parts, Receive, Scope, Send

log = logging.getLogger(__name__)

_ANSWERS = Counter("firelane_webhook_answers", "Answers to webhook requests", ["status"])
_answers_with = cache(_ANSWERS.labels)
# A series that begins at one hides its first rise from Prometheus.
for _status in (200, 400, 401, 404, 409, 413, 429, 503):
    _answers_with(_status)


class WebhookIngest:
    def __init__(self, parts: Parts, catalog: Catalog) -> None:
        self._parts = parts
        self._base_url = parts.settings.hooks_base
        self._hooks = Hooks(parts, catalog)
        self._room = reading.Room()
        self._intake = Intake(parts)
        self._refusals = Refusals(parts)

    @property
    def routes(self) -> Mapping[str, Asgi]:
        return {PREFIX: self._serve}

    async def run(self, stopping: asyncio.Event) -> None:
        await stopping.wait()

    async def check(self) -> None:
        if not self._parts.definitions.caught_up.is_set():
            raise Unavailable("The definitions have not been read yet")
        await self._parts.bus.check()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope)
        try:
            answer = await self._answer(request, receive)
        except TurnedAway as turned:
            answer = turned.answer
        except Unavailable as outage:
            log.warning("A webhook was answered 503: %s", outage)
            answer = answers.unavailable("The delivery cannot be stored now. Send it again.").answer
        finally:
            self._room.leave(request)
        _answers_with(answer.status).inc()
        await _reply(answer, request.complete, receive, send)

    async def _answer(self, request: Request, receive: Receive) -> Answer:
        hook = await self._hooks.at(request.token)
        if request.method != "POST" and (request.method, hook.webhook.signature) != ("GET", "meta"):
            raise TurnedAway(405, "method_not_allowed", "Send deliveries with POST.", [(b"allow", b"POST")])
        try:
            request.check_head()
            await reading.read(request, receive, hook.most_bytes, self._room)
            if not request.arrived_whole or request.wire is not request.data:
                # While a body was arriving, the webhook may have been paused, changed or switched off.
                hook = await self._hooks.at(request.token)
            return self._handshake(hook, request) or await self._deliver(hook, request)
        except TurnedAway as turned:
            if turned.reason not in ("not_found", "unavailable"):
                await self._refusals.record(hook, request, turned)
            raise

    def _handshake(self, hook: Hook, request: Request) -> Answer | None:
        """Those that need no signature."""
        if request.method == "GET":
            name = hook.webhook.verify_token
            return handshakes.meta(request, self._hooks.named(hook, name, request.at) if name else None)
        if hook.webhook.signature == "standard" and (challenge := request.headers.get("webhook-challenge")):
            return handshakes.standard(challenge, self._hooks.secrets(hook, request.at)[0])
        return handshakes.slack_certificate_check(request) if hook.webhook.signature == "slack" else None

    async def _deliver(self, hook: Hook, request: Request) -> Answer:
        hook = await self._verified(hook, request)
        await request.compute(request.parse)
        if field := hook.scheme.timestamp_field:
            signatures.check_age(str(dig(request.payload, [field])), request.at, hook.scheme.tolerance)
        if hook.webhook.signature == "slack" and (answer := handshakes.slack(request)):
            return answer
        return handshakes.receipt(request, hook.webhook.signature, await self._intake.accept(hook, request))

    async def _verified(self, hook: Hook, request: Request) -> Hook:
        try:
            await self._verify(hook, request)
        except TurnedAway:
            await self._hooks.refresh()
            if (latest := await self._hooks.at(request.token)) is hook:
                raise
            hook = latest
            await self._verify(hook, request)
        return hook

    async def _verify(self, hook: Hook, request: Request) -> None:
        if hook.scheme.proof != "none":
            secrets = self._hooks.secrets(hook, request.at)
            request.signed_by = await request.compute(
                signatures.verify, request, hook.scheme, secrets, self._base_url
            )


async def _reply(answer: Answer, read_to_the_end: bool, receive: Receive, send: Send) -> None:
    status, body, extra, content_type = answer
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), *extra]
    if not read_to_the_end:
        headers.append((b"connection", b"close"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": not read_to_the_end})
    if not read_to_the_end:
        await reading.discard(receive)
        await send({"type": "http.response.body"})
