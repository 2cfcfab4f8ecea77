"""Following the history: each run as it appears, and again when its status changes."""

import time
from collections.abc import Iterator
from typing import Any

from firelane_cli.client import Client, Refused, Unreachable
from firelane_cli.output import say
from firelane_contracts import moments
from firelane_contracts.statuses import LIVE

_PAUSE_SECONDS = 0.5
# Runs are ordered by when they were recorded, and one may commit after a later one has.
_OVERLAP_SECONDS = 10


class Follower:
    """It takes no status filter, since a run of any status may come to the wanted one."""

    def __init__(self, api: Client, **filters: str | None) -> None:
        self._api = api
        self._filters: dict[str, Any] = filters
        self._statuses: dict[str, str] = {}
        self._newest = 0.0
        self._advance(api.items("runs", most=1, **self._filters))
        self._poll()

    def has_shown(self, runs: list[Any]) -> None:
        self._statuses |= {run["id"]: run["status"] for run in runs}

    def changes(self) -> Iterator[Any]:
        """Never ends, and outlasts a restart of the server."""
        away = False
        while True:
            began = time.monotonic()
            try:
                changed, away = self._poll(), False
            except (Unreachable, Refused) as error:
                if isinstance(error, Refused) and error.status < 500:
                    raise
                if not away:
                    say(f"{error.message.splitlines()[0]} Trying again.", err=True)
                changed, away = [], True
            # A heavy poll earns the server as long a rest.
            pause = max(_PAUSE_SECONDS, time.monotonic() - began)
            yield from changed
            time.sleep(pause)

    def _poll(self) -> list[Any]:
        since = moments.rfc3339(max(self._newest - _OVERLAP_SECONDS, 0))
        live = self._api.items("runs", status=LIVE, **self._filters)
        recent = self._api.items("runs", since=since, **self._filters)
        runs = {run["id"]: run for run in live + recent}
        for id, status in self._statuses.items():
            if status in LIVE and id not in runs:
                runs[id] = self._api.get("runs", id)
        changed = [run for id, run in runs.items() if self._statuses.get(id) != run["status"]]
        self._statuses = {id: run["status"] for id, run in runs.items()}
        self._advance(recent)
        return sorted(changed, key=_recorded)

    def _advance(self, runs: list[Any]) -> None:
        """By the server's clock, which ours need not agree with."""
        self._newest = max([self._newest, *map(_recorded, runs[:1])])


def _recorded(run: Any) -> float:
    return moments.instant(run["recorded_at"]) or 0
