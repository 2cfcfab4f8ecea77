"""Fires and outcomes for Prometheus, counted by whichever process records them."""

from collections.abc import Callable
from typing import Concatenate, get_args

from prometheus_client import Counter
from sqlalchemy import Connection

from firelane_contracts import topics
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.events import RunsEnded, read_runs
from firelane_contracts.statuses import LIVE, RunStatus
from firelane_platform.database import P, T
from firelane_store.outbox import Store, _Said

_FIRES = Counter("firelane_fires", "Fires admitted, repeats left out", ["trigger"])
_ENDED = Counter("firelane_runs_ended", "Outcomes recorded", ["status"])

# Each series starts at zero, or Prometheus would not see its first rise.
fires = {kind: _FIRES.labels(kind) for kind in get_args(TriggerKind)}
_ended = {status: _ENDED.labels(status) for status in get_args(RunStatus) if status not in LIVE}


class CountingStore(Store):
    """Counts an outcome when its event commits, which happens once, however the run ended.

    The topic would not do: after an outage it may hold an event several times.
    """

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def noting(connection: Connection) -> tuple[T, _Said]:
            return work(connection, *args, **kwargs), connection.info[_Said]

        result, said = await super().write(noting)
        for message in said.messages.values():
            if message.topic == topics.RUNS and isinstance(event := read_runs(message.value), RunsEnded):
                for outcome in event.outcomes:
                    _ended[outcome.status].inc()
        return result
