"""Taking one version's fires through admission, in order of time, and adding up what they would do."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from firelane_contracts.admission import Gates, decide
from firelane_contracts.events import Fire
from firelane_contracts.pacing import Pacing
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.outlining import Outline
from firelane_contracts.rehearsal.sends import Outlets
from firelane_contracts.rehearsal.walking import Played, play
from firelane_contracts.roots import FireRoots
from firelane_contracts.seen import Seen
from firelane_contracts.summaries import summary
from firelane_contracts.tokens import MISSING

DAY = 86400
SAMPLES = 5
MOST_RECIPIENTS = 100_000
_MOST_ERRORS = 20
_FORGET_EVERY = 20_000


class Occurrence(NamedTuple):
    """Something that a trigger would have heard."""

    cause: int
    """The same for every version that hears it."""
    fire: Fire
    data: bytes = b""
    payload: Any = MISSING
    times: int = 1
    """How many alike it stands for."""
    skipped: str | None = None
    """Why it starts no run, if that is known before admission."""


class Started(NamedTuple):
    cause: int
    at: float
    times: int
    about: str
    record: str | None
    played: Played
    roots: FireRoots | None
    """Set if only its outline was played."""


class Tally:
    def __init__(self, plan: Plan, outlets: Outlets, public_url: str) -> None:
        self.plan = plan
        self.on_start: Callable[[Started], None] = lambda _: None
        self.in_full = False
        """Whether every run is rendered whole, and not only the samples."""
        self.by_day: Counter[int] = Counter()
        self.skipped: Counter[str] = Counter()
        self.contacts: Counter[str] = Counter()
        self.unsure_contacts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.records: set[int] = set()
        self._latest: deque[Started] = deque(maxlen=SAMPLES)
        self.sent = self.stopped = self.failed = self.unsure = self.delayed = 0
        self.longest_delay = 0.0
        self._outlets = outlets
        self._outline = Outline(plan, outlets)
        self._public_url = public_url
        self._pacing = Pacing({})
        self._number = 0
        self._debounced: OrderedDict[int, tuple[float, Started, Gates]] = OrderedDict()
        self._watch = plan.trigger and plan.trigger.table
        self._last_day: deque[float] = deque()

    def hear(self, one: Occurrence) -> None:
        if one.skipped:
            self.skipped[one.skipped] += one.times
            return
        plan, fire = self.plan, one.fire
        roots = FireRoots(fire, one.data, plan.trigger, plan.inputs, one.payload)
        roots.now, roots.public_url = fire.at, self._public_url
        if plan.record_table:
            roots.record = Seen(plan.record_table, one.payload)
        arrival = decide(fire, b"", plan, roots, fire.at)
        self.settle(fire.at)
        if arrival.verdict:
            self.skipped[arrival.verdict.reason or arrival.verdict.status] += one.times
        elif self._has_had_its_runs(fire.at):
            self.skipped["daily_limit"] += 1
        else:
            self._admit(self._played(one, roots, arrival.gates), arrival.gates)

    def settle(self, now: float) -> None:
        """Start the debounced fires that nothing has taken the place of by `now`."""
        while self._debounced and next(iter(self._debounced.values()))[0] <= now:
            at, started, gates = self._debounced.popitem(last=False)[1]
            self._start(started, gates, at)

    def samples(self) -> list[Started]:
        """The latest runs that send anything, newest first."""
        return [
            one._replace(played=self._play(one.roots)) if one.roots else one for one in reversed(self._latest)
        ]

    def _play(self, roots: FireRoots) -> Played:
        return play(self.plan, self.plan.steps, roots, self._outlets)

    def _played(self, one: Occurrence, roots: FireRoots, gates: Gates | None) -> Started:
        # Any number may wait for a debounce, so those cannot hold on to a payload from outside.
        in_full = self.in_full or bool(one.data and gates and gates.debounce)
        played = self._play(roots) if in_full else self._outline.play(roots)
        view = one.payload if self.plan.record_table else None
        about = view["name"][:200] if view else summary(one.fire, roots)
        record = view and view["id"]
        return Started(one.cause, one.fire.at, one.times, about, record, played, None if in_full else roots)

    def _has_had_its_runs(self, now: float) -> bool:
        while self._last_day and self._last_day[0] < now - DAY:
            self._last_day.popleft()
        most = self._watch.runs_per_day if self._watch else None
        return most is not None and len(self._last_day) + len(self._debounced) >= most

    def _admit(self, started: Started, gates: Gates | None) -> None:
        self._number += 1
        if not self._number % _FORGET_EVERY:
            self._pacing.forget(started.at)
        if not (gates and gates.debounce):
            self._start(started, gates, started.at)
            return
        earlier = self._pacing.debounce(gates.debounce, self._number, started.at)
        if earlier and self._debounced.pop(earlier, None):
            self.skipped["debounced"] += 1
        self._debounced[self._number] = started.at + gates.debounce.period, started, gates

    def _start(self, started: Started, gates: Gates | None, now: float) -> None:
        if gates and gates.throttle and (delay := self._pacing.reserve(gates.throttle, now) - now) > 0:
            self.delayed += 1
            self.longest_delay = max(self.longest_delay, delay)
        if self._watch:
            self._last_day.append(started.at)
        self.by_day[int(started.at // DAY)] += started.times
        if started.record:
            self.records.add(hash(started.record))
        if started.played.sends:
            self._latest.append(started)
        self._count(started.played, started.times)
        self.on_start(started)

    def _count(self, played: Played, times: int) -> None:
        self.sent += played.sent * times
        self.stopped += played.stopped * times
        self.unsure += played.unsure * times
        if played.error:
            self.failed += times
            if played.error in self.errors or len(self.errors) < _MOST_ERRORS:
                self.errors[played.error] += times
        for address, unsure in played.contacts:
            if address in self.contacts or len(self.contacts) < MOST_RECIPIENTS:
                self.contacts[address] += times
                if unsure:
                    self.unsure_contacts[address] += times
