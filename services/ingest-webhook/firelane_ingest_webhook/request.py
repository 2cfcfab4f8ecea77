"""One HTTP request, and what has been learnt about it so far."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from firelane_contracts import body_formats, payloads
from firelane_contracts.events import INLINE_BYTES, Body
from firelane_contracts.tokens import MISSING
from firelane_ingest_webhook.answers import TurnedAway, bad_payload
from firelane_ingest_webhook.schemes import Scheme
from firelane_platform.service import ARRIVED, Scope

PREFIX = "/hooks/"
MOST_HEAD_BYTES = 64 * 1024

T = TypeVar("T")

_TEXT = Body(format="text")


class Request:
    def __init__(self, scope: Scope) -> None:
        self.at = time.time()
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.token = self.path.removeprefix(PREFIX).removesuffix("/")
        self.query_text: str = scope["query_string"].decode(errors="replace")
        self.headers = _headers(scope["headers"])
        self.arrived_whole = ARRIVED in scope
        self.complete = False
        """Whether the whole body has been taken from the connection."""
        self.wire = b""
        """The body as it was sent."""
        self.data = b""
        """The body after inflation."""
        self.shape = _TEXT
        """Its format and charset."""
        self.parsed: Any = MISSING
        """The payload, once something has needed it."""
        self.signed_by: Scheme | None = None
        """The scheme by which its sender proved that it knows the secret."""

    @property
    def query(self) -> dict[str, str]:
        """A repeated name keeps its last value."""
        return {name: values[-1] for name, values in payloads.form_fields(self.query_text).items()}

    @property
    def media_type(self) -> str:
        return body_formats.media_type(self.headers.get("content-type", ""))

    @property
    def payload(self) -> Any:
        if self.parsed is MISSING:
            try:
                self.parsed = payloads.parse(self.data, self.shape)
            except payloads.BadPayload as error:
                raise bad_payload(error) from None
        return self.parsed

    def parse(self) -> None:
        """Check the body, and fill in `shape`."""
        try:
            self.shape, self.parsed = body_formats.recognise(self.data, self.headers.get("content-type", ""))
        except payloads.BadPayload as error:
            raise bad_payload(error) from None

    def check_head(self) -> None:
        size = len(self.query_text) + len("".join(self.headers)) + len("".join(self.headers.values()))
        if size > MOST_HEAD_BYTES or self.query_text.count("&") >= payloads.MOST_FIELDS:
            detail = (
                f"Headers and query may hold {MOST_HEAD_BYTES:,} bytes and {payloads.MOST_FIELDS:,} fields."
            )
            raise TurnedAway(431, "too_large", detail)

    async def compute(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do work that grows with the body, in a thread if it would hold up other requests."""
        if len(self.data) <= INLINE_BYTES:
            return work(*arguments)
        return await asyncio.to_thread(work, *arguments)


def _headers(pairs: list[tuple[bytes, bytes]]) -> dict[str, str]:
    headers = {name.decode(): value.decode("utf-8", "replace").strip() for name, value in pairs}
    if len(headers) == len(pairs):
        return headers
    repeated: dict[str, dict[str, None]] = {name: {} for name in headers}
    for name, value in pairs:
        repeated[name.decode()][value.decode("utf-8", "replace").strip()] = None
    return {name: ", ".join(values) for name, values in repeated.items()}
