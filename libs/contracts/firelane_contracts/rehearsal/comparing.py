"""Pairing the fires of a new version with those of the live one, while both go through the same history."""

from collections import OrderedDict, deque
from functools import partial

from firelane_contracts.rehearsal.tally import SAMPLES, Started, Tally
from firelane_contracts.rehearsal.walking import Played

_REMEMBERED = 1000


class Comparison:
    def __init__(self, new: Tally, live: Tally) -> None:
        self.live = live
        self.common = 0
        self.changed = 0
        """Of the common fires, those that would send something else."""
        self.samples: deque[tuple[Started, Started]] = deque(maxlen=SAMPLES)
        """The live version's, then the new one's."""
        self._unpaired: dict[int, int] = {}
        """By cause, the digest of what one version would send."""
        self._recent: OrderedDict[int, Started] = OrderedDict()
        self._times: dict[int, int] = {}
        new.on_start, live.on_start = partial(self._pair, True), partial(self._pair, False)
        ours, theirs = new.plan, live.plan
        alike = ("steps", "inputs", "trigger", "workflow_name")
        if all(getattr(ours, name) == getattr(theirs, name) for name in alike):
            new.played_already = live.played_already = self._played

    def _played(self, cause: int) -> Played | None:
        started = self._recent.get(cause)
        return started.played if started else None

    def _pair(self, is_new: bool, started: Started) -> None:
        cause = started.cause
        if (digest := self._unpaired.pop(cause, None)) is None:
            self._remember(started)
            return
        times, other = min(started.times, self._times.pop(cause, 1)), self._recent.pop(cause, None)
        self.common += times
        if digest != started.played.digest:
            self.changed += times
            if other:
                self.samples.append((other, started) if is_new else (started, other))

    def _remember(self, started: Started) -> None:
        self._unpaired[started.cause] = started.played.digest
        self._recent[started.cause] = started
        if started.times != 1:
            self._times[started.cause] = started.times
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
