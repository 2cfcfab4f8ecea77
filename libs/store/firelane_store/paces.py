"""Debounce and throttle: what each key remembers between fires."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, select

from firelane_contracts.admission import Pace
from firelane_contracts.pacing import Pacing
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among
from firelane_store.schema.runs import paces

_STATES = select(paces.c.name, paces.c.state).where(among(paces.c.name, "names"))
_SAVE = overwrite(paces)


class Paces(Pacing):
    """The keys that one batch of runs uses, read once and written once."""

    def __init__(self, connection: Connection, wanted: Sequence[Pace]) -> None:
        self._connection = connection
        rows = connection.execute(_STATES, {"names": {pace.name for pace in wanted}}) if wanted else ()
        super().__init__({name: json.loads(state) for name, state in rows})

    def save(self) -> None:
        rows = [
            {"name": name, "state": json.dumps(self._states[name]).encode(), "expires_at": expires_at}
            for name, expires_at in self._expiries.items()
        ]
        _SAVE(self._connection, rows)
