"""The arithmetic of debounce and throttle."""

from typing import Any

from firelane_contracts.admission import Pace


class Pacing:
    """What each key remembers between fires."""

    def __init__(self, states: dict[str, Any]) -> None:
        self._states = states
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

    def forget(self, now: float) -> None:
        """Drop the keys that can no longer hold anything back."""
        self._expiries = {name: at for name, at in self._expiries.items() if at > now}
        self._states = {name: self._states[name] for name in self._expiries}
