"""Fires and outcomes for Prometheus, counted by whichever process records them."""

import collections
from typing import get_args

from prometheus_client import Counter

from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.events import Outcome
from firelane_contracts.statuses import LIVE, RunStatus

_FIRES = Counter("firelane_fires", "Fires admitted, repeats left out", ["trigger"])
_ENDED = Counter("firelane_runs_ended", "Outcomes recorded", ["status"])

# Each series starts at zero, or Prometheus would not see its first rise.
fires = {kind: _FIRES.labels(kind) for kind in get_args(TriggerKind)}
_ended = {status: _ENDED.labels(status) for status in get_args(RunStatus) if status not in LIVE}


def count(outcomes: list[Outcome]) -> None:
    for status, number in collections.Counter(outcome.status for outcome in outcomes).items():
        _ended[status].inc(number)
