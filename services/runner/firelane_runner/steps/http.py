"""Makes an HTTP request."""

import codecs
import time
from typing import Any
from urllib.parse import quote, urlencode

from firelane_contracts import jsontext, signing
from firelane_contracts.definitions.sending import Http
from firelane_contracts.moments import instant
from firelane_contracts.templates import compiled
from firelane_platform import tracing
from firelane_platform.egress.http import BODY, NotSent, OutcomeUnknown, RequestFailed, Response
from firelane_runner.steps import attachments
from firelane_runner.steps.call import Call, StepFailed

_NOT_PROCESSED = (429, 503)
_READS = ("GET", "HEAD", "OPTIONS")
_FORM = "application/x-www-form-urlencoded"
_TYPES = {"json": "application/json", "form": _FORM, "text": "text/plain"}
_QUOTED_CHARACTERS = 300


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.http
    assert step is not None
    url = _url(call, step)
    headers = {"idempotency-key": call.key}
    if tracing.on:
        headers["traceparent"] = tracing.spans.traceparent()
    private = _add_headers(call, step, headers)
    read_before = call.secrets_read
    body = await _body(call, step, headers)
    if call.secrets_read > read_before:
        private.append(BODY)
    if step.sign:
        signature = _signature(call, step.sign, body or b"")
        headers |= signature
        private += signature
    try:
        response = await call.tools.http.request(
            step.method,
            url,
            headers=headers,
            body=body,
            timeout=call.timeout(step.timeout.seconds),
            max_bytes=step.max_response.bytes,
            private_headers=private,
        )
    except NotSent as failure:
        raise StepFailed(str(failure), "not_processed") from None
    except OutcomeUnknown as failure:
        raise StepFailed(str(failure), "any_failure") from None
    except RequestFailed as failure:
        raise StepFailed(str(failure)) from None
    return _judge(call, step, response)


def _url(call: Call, step: Http) -> str:
    url = call.scope.url(step.url)
    if not step.query:
        return url
    url = url.partition("#")[0]
    return url + ("&" if "?" in url else "?") + _encoded(call, step.query)


def _encoded(call: Call, fields: dict[str, str]) -> str:
    return urlencode({name: call.scope.text(value) for name, value in fields.items()}, errors="replace")


def _add_headers(call: Call, step: Http, headers: dict[str, str]) -> list[str]:
    """Returns the names that must not follow a redirect to another host: any could be a credential."""
    for name, template in step.headers.items():
        headers[name.lower()] = call.scope.header(template)
    return [name for name in step.headers if name.lower() not in ("content-type", "accept", "user-agent")]


async def _body(call: Call, step: Http, headers: dict[str, str]) -> bytes | None:
    if step.payload is not None:
        headers.setdefault("content-type", "application/json")
        return jsontext.dumps(call.scope.value(step.payload))
    if step.body is not None:
        return _raw_body(call, step.body, headers)
    if step.form is not None:
        headers.setdefault("content-type", _FORM)
        return _encoded(call, step.form).encode()
    if step.attachment is None:
        return None
    files = await attachments.load(call, step.attachment)
    if len(files) != 1:
        raise StepFailed(f"A request carries one attachment, and {step.attachment} holds {len(files)}")
    headers.setdefault("content-type", files[0].content_type)
    name = quote(files[0].filename, safe="", errors="replace")
    headers.setdefault("content-disposition", f"attachment; filename*=UTF-8''{name}")
    return files[0].data


def _raw_body(call: Call, template: str, headers: dict[str, str]) -> bytes:
    fire, roots = call.run.fire, call.run.roots
    if (
        compiled(template.strip()).lone == ("webhook", "body")
        and fire.trigger == "webhook"
        and fire.body
        and roots
    ):
        charset = f"; charset={fire.body.charset}" if fire.body.charset else ""
        declared = (fire.headers or {}).get("content-type") if fire.body.format == "text" else None
        headers.setdefault("content-type", declared or _TYPES[fire.body.format] + charset)
        return roots.data
    looks_like_json = template.lstrip().startswith(('{"', "{ ", "{\n", "[{", '["', "[\n"))
    kind = headers.setdefault(
        "content-type", _TYPES["json"] if looks_like_json else "text/plain; charset=utf-8"
    )
    kind, scope = kind.lower(), call.scope
    if "json" in kind:
        render = scope.json_text
    elif _FORM in kind:
        render = scope.form_text
    else:
        render = scope.html if "xml" in kind or "html" in kind else scope.text
    return render(template).encode(errors="backslashreplace")


def _signature(call: Call, name: str, body: bytes) -> dict[str, str]:
    secret = call.run.secrets.get(name)
    if secret is None:
        raise StepFailed(f"The secret {name} is not set")
    try:
        return signing.standard_headers(secret, call.key, time.time(), body)
    except ValueError as error:
        raise StepFailed(f"Cannot sign with {name}: {error}") from None


def _judge(call: Call, step: Http, response: Response) -> dict[str, Any]:
    output, status = _output(response), response.status
    if 200 <= status < 300 or status in step.expect:
        if step.method not in _READS:
            call.record["effect"] = True
        return output
    call.record["output"] = output
    # Masked before it is cut, or half a secret could be left at the end.
    said = " ".join(call.run.masked(output["text"])[:_QUOTED_CHARACTERS].split())
    message = f"{step.method} was answered with {status}{said and ': '}{said}"
    retry_after = _retry_after(response.headers.get("retry-after", ""))
    raise StepFailed(message, "not_processed" if status in _NOT_PROCESSED else "any_failure", retry_after)


def _output(response: Response) -> dict[str, Any]:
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


def _retry_after(header: str) -> float:
    if header.isdecimal():
        return float(header)
    return max((instant(header) or 0) - time.time(), 0)
