"""The page at /metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from prometheus_client import Metric, generate_latest

from firelane_platform.service import Service


@runtime_checkable
class Measuring(Protocol):
    async def measure(self) -> list[Metric]:
        """Gauges that take I/O to find. Returns within a few seconds, through any outage."""


@dataclass
class _Measured:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


async def page(services: Sequence[Service]) -> bytes:
    measured = [metric for one in services if isinstance(one, Measuring) for metric in await one.measure()]
    return generate_latest() + generate_latest(_Measured(measured))
