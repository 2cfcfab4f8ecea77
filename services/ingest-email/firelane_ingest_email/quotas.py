"""A trigger's limits, counted across replicas."""

from firelane_contracts.entries import AutomationEntry
from firelane_ingest_email import verdicts
from firelane_platform.coordination import Coordination

_PERIODS = {"per_minute": 60, "per_day": 86_400}
_RETRIES_END = 5 * 86_400


class Quotas:
    """One mail's use of them. Only mail that is stored for the first time counts."""

    def __init__(self, coordination: Coordination) -> None:
        self._coordination = coordination
        self._taken: list[tuple[str, int]] = []
        self._counted: list[str] = []

    async def take(self, entry: AutomationEntry, run: str) -> verdicts.Verdict | None:
        """None if the mail is to be published; otherwise it is over a limit, or a repeat."""
        limits = {name: limit for name in _PERIODS if (limit := getattr(entry.trigger.email, name))}
        if not limits:
            return None
        if await self._coordination.recall(f"mail:{run}"):
            return verdicts.Verdict(verdicts.ACCEPTED)
        before = len(self._taken)
        for setting, limit in limits.items():
            name, period = f"mail:{entry.id}", _PERIODS[setting]
            if not (await self._coordination.take(name, limit, period)).allowed:
                await self.give_back(before)
                return verdicts.rate_limited(setting, limit)
            self._taken.append((name, period))
        self._counted.append(run)
        return None

    def keep(self) -> None:
        self._taken.clear()
        for run in self._counted:
            self._coordination.remember(f"mail:{run}", "stored", _RETRIES_END)

    async def give_back(self, kept: int = 0) -> None:
        while len(self._taken) > kept:
            await self._coordination.give_back(*self._taken.pop())
