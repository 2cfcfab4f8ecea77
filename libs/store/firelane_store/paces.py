"""Debounce and throttle: what each key remembers between fires."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from firelane_contracts.admission import Pace
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among
from firelane_store.schema.runs import paces

_STATES = select(paces.c.name, paces.c.state).where(among(paces.c.name, "names"))
_SAVE = overwrite(paces)


class Paces:
    """The keys that one batch of runs uses, read once and written once."""

    def __init__(self, connection: Connection, wanted: Sequence[Pace]) -> None:
        self._connection = connection
        rows = connection.execute(_STATES, {"names": {pace.name for pace in wanted}}) if wanted else ()
        self._states: dict[str, Any] = {name: json.loads(state) for name, state in rows}
        self._expiries: dict[str, float] = {}

    def debounce(self, pace: Pace, seq: int, at: float) -> int | None:
        """Make run `seq`, fired `at`, the latest of its key. Returns the run that it supersedes."""
        latest, quiet_at = self._states.get(pace.name, (None, 0))
        self._states[pace.name] = seq, at + pace.period
        self._expiries[pace.name] = at + pace.period
        return latest if at < quiet_at else None

    def reserve(self, pace: Pace, now: float) -> float:
        """The earliest start that keeps the key within its limit."""
        starts: list[float] = self._states.setdefault(pace.name, [])
        start = max(now, starts[-pace.limit] + pace.period) if len(starts) >= pace.limit else now
        starts.append(start)
        del starts[: -pace.limit]
        self._expiries[pace.name] = start + pace.period
        return start

    def save(self) -> None:
        rows = [
            {"name": name, "state": json.dumps(self._states[name]).encode(), "expires_at": expires_at}
            for name, expires_at in self._expiries.items()
        ]
        _SAVE(self._connection, rows)
