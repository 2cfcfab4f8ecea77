"""Moving a deployment's clock, from one instant at which something is due to the next."""

import time
from datetime import UTC, datetime, timedelta
from typing import Self

from firelane_contracts import moments, quantities
from firelane_testing.agenda import Agenda, Observer
from firelane_testing.background import Background
from firelane_testing.deployment import Deployment
from firelane_testing.offset import Offset

# A float of seconds is coarser than the clock, which must not land just short of what is due.
_PAST_DUE = 1e-5


def instant(moment: str | datetime) -> float:
    """A time without a zone is UTC."""
    found = moments.instant(moment.isoformat() if isinstance(moment, datetime) else moment)
    if found is None:
        raise ValueError(f"{moment!r} is not a time: write it like 2027-03-01T09:00+01:00")
    return found


class Clock:
    def __init__(self, deployment: Deployment, offset: Offset) -> None:
        self._deployment = deployment
        self._offset = offset
        self._background = Background()

    def __enter__(self) -> Self:
        self._observer = self._background.__enter__().run(self._observe())
        return self

    def __exit__(self, *_: object) -> None:
        self._background.run(self._observer.close())
        self._background.__exit__()

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._offset.now(), UTC)

    def advance(self, by: str | timedelta, timeout: float = 20) -> None:
        """Let this much time pass. `timeout` is the real time that the work at any one instant may take."""
        seconds = by.total_seconds() if isinstance(by, timedelta) else quantities.seconds(by)
        # First, so that a wait that is just beginning ends within as long a move.
        self.settle(timeout)
        self._step_to(self._offset.now() + seconds, timeout)

    def advance_to(self, moment: str | datetime, timeout: float = 20) -> None:
        self._step_to(instant(moment), timeout)

    def settle(self, timeout: float = 20) -> Agenda:
        """Return once all that can happen without time passing has happened."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while (agenda := self._background.run(self._observer.look())).busy_with:
            assert time.monotonic() < deadline, (
                f"After {timeout} s Firelane is still busy with {' and '.join(agenda.busy_with)}, "
                f"at {self.now.isoformat()}"
            )
            time.sleep(0.005)
        return agenda

    def _step_to(self, end: float, timeout: float) -> None:
        if end < self._offset.now() - 1:
            raise ValueError(f"The clock only moves forward, and it is {self.now.isoformat()}")
        while True:
            stop = min(self.settle(timeout).next_at, end) + _PAST_DUE
            if self._offset.now() < stop:
                self._offset.move_to(stop)
            if stop >= end:
                self.settle(timeout)
                return

    async def _observe(self) -> Observer:
        env, bus = self._deployment.env, None
        if not self._deployment.embedded:
            from firelane_platform.bus.kafka import KafkaBus
            from firelane_platform.settings import Settings

            ours = {name.removeprefix("FIRELANE_").lower(): value for name, value in env.items()}
            bus = KafkaBus(
                Settings.model_validate({name: ours[name] for name in ours if name.startswith("kafka_")})
            )
        return Observer(self._deployment.open_database(), bus, self._offset.now)
