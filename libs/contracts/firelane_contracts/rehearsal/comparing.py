"""Pairing the fires of a new version with those of the live one, while both go through the same history."""

from collections import OrderedDict, deque
from functools import partial

from firelane_contracts.rehearsal.tally import SAMPLES, Started, Tally

_REMEMBERED = 1000
_MOST_RENDERED = 20_000
_BEHIND_REQUESTS = ("steps", "inputs", "trigger", "workflow_name")


class Comparison:
    def __init__(self, new: Tally, live: Tally) -> None:
        self.live = live
        self.common = 0
        self.changed = 0
        """Of the common fires, those that would send something else."""
        self.uncompared = 0
        """Of the common fires, those that came after as many had been rendered as there is time for."""
        self.samples: deque[tuple[Started, Started]] = deque(maxlen=SAMPLES)
        """The live version's, then the new one's."""
        self._new = new
        self._unpaired: dict[int, int | None] = {}
        """By cause, the digest of what one version would send, if that was rendered."""
        self._recent: OrderedDict[int, Started] = OrderedDict()
        self._times: dict[int, int] = {}
        self._rendered = 0
        self._may_differ = new.outlets != live.outlets or any(
            getattr(new.plan, one) != getattr(live.plan, one) for one in _BEHIND_REQUESTS
        )
        new.on_start, live.on_start = partial(self._pair, True), partial(self._pair, False)
        new.in_full = live.in_full = self._may_differ

    def _pair(self, is_new: bool, started: Started) -> None:
        cause, digest = started.cause, None if started.roots else started.played.digest
        self._rendered += 1
        if self._rendered == _MOST_RENDERED:
            self._new.in_full = self.live.in_full = False
        if cause not in self._unpaired:
            self._remember(started, digest)
            return
        theirs, other = self._unpaired.pop(cause), self._recent.pop(cause, None)
        times = min(started.times, self._times.pop(cause, 1))
        self.common += times
        if digest is None or theirs is None:
            self.uncompared += times * self._may_differ
        elif digest != theirs:
            self.changed += times
            if other:
                self.samples.append((other, started) if is_new else (started, other))

    def _remember(self, started: Started, digest: int | None) -> None:
        self._unpaired[started.cause] = digest
        if started.times != 1:
            self._times[started.cause] = started.times
        if digest is not None:
            self._recent[started.cause] = started
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
