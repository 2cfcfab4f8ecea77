"""The OpenTelemetry SDK, which only `tracing` imports, and only when it is asked for."""

import logging
import threading
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Literal

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from firelane_platform.tracing import Facts

log = logging.getLogger(__name__)

Kind = Literal["producer", "consumer"]

# With a runner's 20 s to drain, this stays inside the 30 s that Kubernetes allows.
_FLUSH_SECONDS = 5
_W3C = TraceContextTextMapPropagator()
_trace_id: ContextVar[str] = ContextVar("trace_id")


class _GivenTraceIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return int(_trace_id.get(), 16)

    def is_trace_id_random(self) -> bool:
        return False


class Spans:
    def __init__(self, service: str) -> None:
        resource = Resource.create({SERVICE_NAME: service}).merge(OTELResourceDetector().detect())
        # Not made the global provider: FastAPI would report to that, with each request's path and query.
        self._provider = TracerProvider(
            resource=resource, id_generator=_GivenTraceIds(), shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._start = partial(
            self._provider.get_tracer("firelane").start_as_current_span,
            record_exception=False,
            set_status_on_exception=False,
        )

    def resume(
        self, name: str, kind: Kind, id: str, parent: str | None, facts: Facts, since: float | None = None
    ) -> AbstractContextManager[object]:
        """A span under `parent` or, without one, at the top of the trace `id`."""
        _trace_id.set(id)
        context = _W3C.extract({"traceparent": parent}, Context()) if parent else Context()
        began = None if since is None else int(since * 1e9)
        return self._start(name, context, trace.SpanKind[kind.upper()], _attributes(facts), start_time=began)

    def inside(self, name: str, facts: Facts) -> AbstractContextManager[object]:
        """A span under the current one."""
        return self._start(name, attributes=_attributes(facts))

    def note(self, facts: Facts, failed: bool = False) -> None:
        """Add to the current span."""
        span = trace.get_current_span()
        span.set_attributes(_attributes(facts))
        if failed:
            span.set_status(trace.StatusCode.ERROR)

    def traceparent(self) -> str:
        """Of the current span."""
        headers: dict[str, str] = {}
        _W3C.inject(headers)
        return headers["traceparent"]

    def close(self) -> None:
        # The SDK's own shutdown takes no timeout, and retries a collector that is down.
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)
        if flushing.is_alive():
            log.warning("The collector did not take the last spans within %d s", _FLUSH_SECONDS)


def _attributes(facts: Facts) -> dict[str, str | int]:
    return {f"firelane.{name}": value for name, value in facts.items() if value is not None}
