"""Taking runs through their gates: debounce, then their lanes, then throttle.

Throttle comes last, or runs that it let through could gather behind a slow one and start together.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from firelane_contracts.admission import Gates, Lane, Pace, Verdict
from firelane_store import endings
from firelane_store.lanes import Lanes
from firelane_store.paces import Paces

Gate = Literal["debounce", "lanes", "lanes_then_throttle", "slotted", "throttle"]
"""`slotted` has its lanes, and is yet to ask the throttle for a turn."""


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
        if entrant.gate in ("lanes", "lanes_then_throttle"):
            detail = f"This late slot waited for run {entrant.blocked_by} until its catch-up window closed."
            entrant.verdict = Verdict("skipped", "overlap", detail, entrant.blocked_by)
        elif self._debounced(entrant):
            entrant.gate = "debounce"
        elif entrant.gate in ("slotted", "throttle") or self._enter_lanes(entrant):
            entrant.gate = "throttle" if self._throttled(entrant) else None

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

    def _enter_lanes(self, entrant: Entrant) -> bool:
        """Returns whether it has its slots."""
        gates = entrant.gates
        entrant.verdict = self._lanes.refusal(gates.lanes)
        if entrant.verdict is None:
            entrant.blocked_by = self._lanes.join(entrant.seq, entrant.id, gates.lanes)
        if entrant.blocked_by:
            entrant.gate = "lanes_then_throttle" if gates.throttle else "lanes"
            entrant.wake_at = None if gates.patience is None else self._now + gates.patience
        return not (entrant.verdict or entrant.blocked_by)
