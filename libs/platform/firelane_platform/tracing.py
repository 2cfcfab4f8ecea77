"""OpenTelemetry spans, joined across processes by a W3C `traceparent`.

Until `exporting` finds an endpoint, the SDK is not imported and `on` is false. Test `on` before calling
anything here but `origin`.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firelane_platform.otlp import Spans

Facts = dict[str, str | int | None]
"""Names, ids and statuses only. An error's text may quote a payload, and a URL may be a credential."""

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")

on = False
spans: "Spans"
asked_by: ContextVar[str | None] = ContextVar("asked_by", default=None)
"""The `traceparent` header of the request in hand."""


class CannotTrace(Exception):
    pass


@contextlib.contextmanager
def exporting(service: str) -> Iterator[None]:
    """Trace while inside, if the environment asks for it, and flush on leaving. Raises CannotTrace."""
    global on, spans
    if _is_wanted():
        spans, on = _start(service), True
    try:
        yield
    finally:
        if on:
            on = False
            spans.close()


def origin(name: str, id: str, since: float, parent: str | None = None, automation: str = "") -> str | None:
    """Record that a cause was taken in, and return the `traceparent` to send on with it.

    A `parent` that is missing or malformed starts a trace whose id is `id`.
    """
    if parent is not None and not _TRACEPARENT.fullmatch(parent):
        parent = None
    if not on:
        return parent
    with spans.resume(name, "producer", id, parent, {"id": id, "name": automation or None}, since):
        return spans.traceparent()


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _otlp(name: str) -> str:
    return _setting(f"EXPORTER_OTLP_TRACES_{name}") or _setting(f"EXPORTER_OTLP_{name}")


def _is_wanted() -> bool:
    refused = _setting("SDK_DISABLED") == "true" or _setting("TRACES_EXPORTER") == "none"
    return bool(_otlp("ENDPOINT")) and not refused


def _start(service: str) -> "Spans":
    if not _otlp("ENDPOINT").startswith(("http://", "https://")):
        raise CannotTrace("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://localhost:4318.")
    if (protocol := _otlp("PROTOCOL")) not in ("", "http/protobuf"):
        raise CannotTrace(
            f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol}, and traces are sent as http/protobuf only."
            " Unset it and use the collector's HTTP port, usually 4318."
        )
    try:
        from firelane_platform.otlp import Spans
    except ImportError as error:
        raise CannotTrace(
            f"OTEL_EXPORTER_OTLP_ENDPOINT asks for traces, but {error.name} is not installed."
            " Install firelane[otel], or set OTEL_SDK_DISABLED=true."
        ) from None
    return Spans(service)
