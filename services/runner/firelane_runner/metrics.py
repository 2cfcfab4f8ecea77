"""What a runner reports to Prometheus. No label holds a name that a user chose."""

import time
from collections import Counter

from prometheus_client import Histogram

from firelane_contracts.events import Fire
from firelane_store.metrics import fires

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300, 3600)

_delay = Histogram("firelane_admission_delay_seconds", "From a fire to its admission", buckets=_BUCKETS)
_latency = Histogram("firelane_run_seconds", "From a fire to the end of its run", buckets=_BUCKETS)


def admitted(batch: list[Fire], now: float) -> None:
    for trigger, number in Counter([fire.trigger for fire in batch]).items():
        fires[trigger].inc(number)
    for fire in batch:
        if not fire.refusal:
            # Another machine's clock may be ahead, and a sum that falls reads as a restart.
            _delay.observe(max(now - fire.at, 0))


def ended(fire: Fire) -> None:
    _latency.observe(max(time.time() - fire.at, 0))
