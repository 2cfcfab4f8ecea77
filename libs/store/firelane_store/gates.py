"""Taking runs through their gates: debounce, then throttle, then their lanes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from firelane_contracts.admission import Gates, Lane, Pace, Verdict
from firelane_store import endings
from firelane_store.lanes import Lanes
from firelane_store.paces import Paces

Gate = Literal["debounce", "throttle", "lanes"]


@dataclass(slots=True)
class Entrant:
    """A run at its gates. Once through `Passage` it has a verdict, stands at a gate, or is free to start."""

    seq: int
    id: str
    at: float
    gates: Gates
    gate: Gate | None = None
    wake_at: float | None = None
    blocked_by: str | None = None
    verdict: Verdict | None = None


def encode(gates: Gates) -> bytes:
    return json.dumps(gates).encode()


def decode(data: bytes) -> Gates:
    debounce, throttle, lanes, patience = json.loads(data)
    return Gates(
        debounce and Pace(*debounce), throttle and Pace(*throttle), [Lane(*lane) for lane in lanes], patience
    )


class Passage:
    """One batch's way through the gates, under `lanes.lock`. Write the entrants' rows, then `finish`."""

    def __init__(self, connection: Connection, entrants: Sequence[Entrant], now: float) -> None:
        self._connection = connection
        self._now = now
        gates = [entrant.gates for entrant in entrants]
        self._paces = Paces(
            connection, [pace for one in gates for pace in (one.debounce, one.throttle) if pace]
        )
        self._lanes = Lanes(connection, [lane for one in gates for lane in one.lanes])
        self._superseded: dict[int, Verdict] = {}
        for entrant in entrants:
            self._advance(entrant)

    def displaces(self, seq: int) -> bool:
        """Whether a later entrant is about to end this run."""
        return seq in self._lanes.replaced

    def finish(self) -> None:
        self._paces.save()
        self._lanes.save(self._now)
        endings.stop(self._connection, self._superseded, self._now, only_at_gate="debounce")
        endings.stop(self._connection, self._lanes.replaced, self._now)

    def _advance(self, entrant: Entrant) -> None:
        if entrant.gate == "lanes":
            detail = f"This late slot waited for run {entrant.blocked_by} until its catch-up window closed."
            entrant.verdict = Verdict("skipped", "overlap", detail, entrant.blocked_by)
        elif self._debounced(entrant):
            entrant.gate = "debounce"
        elif self._throttled(entrant):
            entrant.gate = "throttle"
        else:
            self._enter_lanes(entrant)

    def _debounced(self, entrant: Entrant) -> bool:
        pace = entrant.gates.debounce
        if pace is None or entrant.gate is not None:
            return False
        if earlier := self._paces.debounce(pace, entrant.seq, entrant.at):
            detail = f"Run {entrant.id} came within the debounce period and took its place."
            self._superseded[earlier] = Verdict("skipped", "debounced", detail, entrant.id)
        # Out of a backlog its period may be over, yet the fires that followed it are still on their way.
        entrant.wake_at = max(entrant.at + pace.period, self._now + min(pace.period, 1.0))
        return True

    def _throttled(self, entrant: Entrant) -> bool:
        pace = entrant.gates.throttle
        if pace is None:
            return False
        # A turn that passed during downtime or a pause is void, or the backlog would leave in one burst.
        if entrant.gate == "throttle" and self._now - (entrant.wake_at or 0) < min(pace.period / 10, 1.0):
            return False
        entrant.wake_at = self._paces.reserve(pace, self._now)
        return entrant.wake_at > self._now

    def _enter_lanes(self, entrant: Entrant) -> None:
        lanes, patience = entrant.gates.lanes, entrant.gates.patience
        entrant.gate = entrant.wake_at = None
        entrant.verdict = self._lanes.refusal(lanes)
        if entrant.verdict is None:
            entrant.blocked_by = self._lanes.join(entrant.seq, entrant.id, lanes)
        if entrant.blocked_by:
            entrant.gate = "lanes"
            entrant.wake_at = None if patience is None else self._now + patience
