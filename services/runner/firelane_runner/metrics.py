"""What a runner reports to Prometheus. No label holds a name that a user chose."""

import time
from functools import cache

from prometheus_client import Counter, Histogram

from firelane_contracts.events import Fire

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300, 3600)

_fires = cache(Counter("firelane_fires", "Fires admitted, repeats left out", ["trigger"]).labels)
_outcomes = cache(Counter("firelane_runs_ended", "Runs that this runner ended", ["status"]).labels)
_delay = Histogram("firelane_admission_delay_seconds", "From a fire to its admission", buckets=_BUCKETS)
_latency = Histogram("firelane_run_seconds", "From a fire to the end of its run", buckets=_BUCKETS)


def admitted(fire: Fire, now: float) -> None:
    _fires(fire.trigger).inc()
    if not fire.refusal:
        _delay.observe(now - fire.at)


def did_not_run(status: str) -> None:
    _outcomes(status).inc()


def ended(fire: Fire, status: str) -> None:
    _outcomes(status).inc()
    _latency.observe(time.time() - fire.at)
