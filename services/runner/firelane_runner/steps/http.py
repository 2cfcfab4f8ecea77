"""Makes an HTTP request."""

import codecs
import time
from collections.abc import Awaitable, Collection
from typing import Any
from urllib.parse import quote

from firelane_contracts import jsontext, rendering, signing
from firelane_contracts.definitions.sending import Http
from firelane_contracts.moments import retry_after
from firelane_contracts.progress import UNKNOWN
from firelane_contracts.rendering import Request
from firelane_contracts.tokens import Scope
from firelane_platform import tracing
from firelane_platform.egress.http import BODY, NotSent, OutcomeUnknown, RequestFailed, Response
from firelane_runner.steps import attachments
from firelane_runner.steps.call import Call, StepFailed

_NOT_PROCESSED = (429, 503)
_QUOTED_CHARACTERS = 300


def perform(call: Call) -> Awaitable[dict[str, Any]]:
    step = call.step.http
    assert step is not None
    return send(call, step, call.scope)


async def send(call: Call, step: Http, scope: Scope, below: str | None = None) -> dict[str, Any]:
    """Fill in `step` from `scope` and make the request. Gives what an `http` step gives."""
    request = rendering.request(step, scope, call.run.roots)
    headers, private = request.headers, step.private_headers
    headers.setdefault("idempotency-key", call.key)
    if step.attachment is not None:
        request.body = await _attached(call, step.attachment, headers)
    if step.body_holds_secret:
        private = (*private, BODY)
    if step.sign:
        signature = _signature(call, step.sign, request.body or b"")
        headers |= signature
        private = (*private, *signature)
    return _judge(call, step, await exchange(call, step, request, private, below))


async def exchange(
    call: Call, step: Http, request: Request, private: Collection[str], below: str | None
) -> Response:
    """The answer, whatever its status. What `private` names stays on the host, and `below` that URL."""
    if tracing.on:
        request.headers.setdefault("traceparent", tracing.spans.traceparent())
    try:
        return await call.tools.http.request(
            request.method,
            request.url,
            headers=request.headers,
            body=request.body,
            timeout=call.timeout(step.timeout.seconds),
            max_bytes=step.max_response.bytes,
            private_headers=private,
            below=below,
        )
    except NotSent as failure:
        raise StepFailed(str(failure), "not_processed") from None
    except OutcomeUnknown as failure:
        is_guarded = call.step.http and call.step.at_most_once
        raise StepFailed(f"{UNKNOWN}: {failure}" if is_guarded else str(failure), "any_failure") from None
    except RequestFailed as failure:
        raise StepFailed(str(failure)) from None


async def _attached(call: Call, template: str, headers: dict[str, str]) -> bytes:
    files = await attachments.load(call, template)
    if len(files) != 1:
        raise StepFailed(f"A request carries one attachment, and {template} holds {len(files)}")
    headers.setdefault("content-type", files[0].content_type)
    name = quote(files[0].filename, safe="", errors="replace")
    headers.setdefault("content-disposition", f"attachment; filename*=UTF-8''{name}")
    return files[0].data


def _signature(call: Call, name: str, body: bytes) -> dict[str, str]:
    secret = call.run.secrets.get(name)
    if secret is None:
        raise StepFailed(f"The secret {name} is not set")
    try:
        return signing.standard_headers(secret, call.key, time.time(), body)
    except ValueError as error:
        raise StepFailed(f"Cannot sign with {name}: {error}") from None


def _judge(call: Call, step: Http, response: Response) -> dict[str, Any]:
    output, status = output_of(response), response.status
    if 200 <= status < 300 or status in step.expect:
        if step.changes:
            call.record["effect"] = True
        return output
    call.record["output"] = output
    # Masked before it is cut, or half a secret could be left at the end.
    said = " ".join(call.run.masked(output["text"])[:_QUOTED_CHARACTERS].split())
    message = f"{step.method} was answered with {status}{said and ': '}{said}"
    wait = retry_after(response.headers)
    raise StepFailed(message, "not_processed" if status in _NOT_PROCESSED else "any_failure", wait)


def output_of(response: Response) -> dict[str, Any]:
    response.headers.pop("set-cookie", None)
    text = response.body.decode(_codec(response.charset), errors="replace")
    try:
        parsed = jsontext.loads(text) if text else None
    except jsontext.BadJson:
        parsed = None
    return {"status": response.status, "headers": response.headers, "json": parsed, "text": text}


def _codec(charset: str | None) -> str:
    try:
        name = codecs.lookup(charset or "utf-8").name
        b"".decode(name)
    except (LookupError, ValueError):
        name = "utf-8"
    return "utf-8-sig" if name == "utf-8" else name
