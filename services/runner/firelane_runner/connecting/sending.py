"""One request of an action, and what its answer means for the step."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from firelane_contracts.apps import answers, requests
from firelane_contracts.credentials import spellings
from firelane_contracts.definitions.apps import Action
from firelane_contracts.progress import UNKNOWN
from firelane_contracts.rendering import Request
from firelane_platform.egress.http import BODY
from firelane_platform.egress.urls import parse_url
from firelane_platform.mail import Attachment
from firelane_runner import secrecy
from firelane_runner.connecting import files
from firelane_runner.connecting.credentials import Session
from firelane_runner.steps import http
from firelane_runner.steps.call import Call, StepFailed

_MOST_IN_ONE_REQUEST = 5_000_000
"""Google's bound on a multipart upload."""
_RENEWALS = 2
"""The first may only bring the access token that another runner was given, which can be void as well."""

Answer = dict[str, Any]


@dataclass(frozen=True)
class Sending:
    session: Session
    action: Action
    values: Mapping[str, Any]
    once: bool

    async def __call__(self, call: Call) -> dict[str, Any]:
        # The step is tried again for a later recipient's sake.
        if self.once and (earlier := call.record.get("error", "")).startswith(UNKNOWN):
            raise StepFailed(earlier)
        if self.once and call.record["status"] == "running":
            raise self._unknown("its runner stopped in the middle of it")
        values, file = dict(self.values), None
        for name in values.keys() & self.action.named("file"):
            file = await files.load(call, values[name])
            values[name] = {"name": file.filename, "content_type": file.content_type, "size": len(file.data)}
        request = requests.request(self.session.connection, self.action, values, call.key)
        answer = await (self._upload(call, request, file) if file else self._ask(call, request))
        if self.action.changes:
            call.record["effect"] = True
        await self.session.accepted()
        result = requests.scope_of(connector=answer, inputs=values).value(self.action.result)
        return {"result": result, "status": answer["status"], "json": answer["json"]}

    async def _upload(self, call: Call, request: Request, file: Attachment) -> Answer:
        if self.action.upload == "body":
            headers = {"content-type": file.content_type, **request.headers}
            return await self._ask(call, replace(request, headers=headers, body=file.data))
        url = f"{request.url}{'&' if '?' in request.url else '?'}uploadType="
        if len(file.data) <= _MOST_IN_ONE_REQUEST:
            return await self._ask(call, _related(replace(request, url=f"{url}multipart"), file))
        headers = {**request.headers, "x-upload-content-type": file.content_type}
        begun = await self._ask(call, replace(request, url=f"{url}resumable", headers=headers))
        location = begun["headers"].get("location", "")
        if not _is_below(location, self.session.connection.base_url or ""):
            raise StepFailed("The app gave no place below the connection's base_url to upload the file to")
        return await self._ask(call, Request("PUT", location, {"content-type": file.content_type}, file.data))

    async def _ask(self, call: Call, request: Request, renewals: int = _RENEWALS) -> Answer:
        answer = await self._answer(call, request)
        if (fault := answers.fault(self.session.app, self.action, call.run.masked(answer))) is None:
            return answer
        if fault.means == "unauthorized" and self.session.renews() and renewals:
            return await self._ask(call, request, renewals - 1)
        call.record["output"] = answer
        said = fault.message and f": {fault.message}"
        message = f"{self.session.connection.app} answered {answer['status']}{said}"
        if fault.means == "unauthorized":
            raise await self.session.refused(message)
        if fault.means == "unknown":
            raise self._unknown(message, fault.wait)
        raise StepFailed(message, "not_processed" if fault.means == "busy" else "never", fault.wait)

    async def _answer(self, call: Call, request: Request) -> Answer:
        credential = await self.session.header()
        signed = replace(request, headers=request.headers | credential)
        # Only now: a crash while the file or a token was being fetched has sent nothing.
        if self.once:
            await call.walk.mark_begun(call)
        try:
            private, base_url = [*signed.headers, BODY], self.session.connection.base_url
            response = await http.exchange(call, self.action.http, signed, private, base_url)
        except StepFailed as failure:
            raise self._unknown(str(failure)) if failure.retryable == "any_failure" else failure from None
        # For good, unlike a run's own secrets: a later step could pass on a credential that the app echoed.
        answer: Answer = secrecy.masked(http.output_of(response), spellings(self.session.concealed))
        return answer

    def _unknown(self, message: str, wait: float = 0) -> StepFailed:
        if self.once:
            return StepFailed(f"{UNKNOWN}, so it is not sent again: {message}")
        return StepFailed(message, "not_processed", wait)


def _related(request: Request, file: Attachment) -> Request:
    """RFC 2387. Nobody can put the boundary in a file, since it is made after the file is read."""
    boundary = secrets.token_hex(16)
    parts = (("application/json; charset=UTF-8", request.body or b"{}"), (file.content_type, file.data))
    body = b"".join(
        f"--{boundary}\r\nContent-Type: {kind}\r\n\r\n".encode() + data + b"\r\n" for kind, data in parts
    )
    headers = {**request.headers, "content-type": f"multipart/related; boundary={boundary}"}
    return replace(request, headers=headers, body=body + f"--{boundary}--\r\n".encode())


def _is_below(location: str, base_url: str) -> bool:
    try:
        url, base = parse_url(location), parse_url(base_url)
    except ValueError:
        return False
    return url.origin == base.origin and url.is_below(base)
