"""Taking one version's fires through admission, in order of time, and adding up what they would do."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from firelane_contracts.admission import Arrival, Gates, decide
from firelane_contracts.events import Fire
from firelane_contracts.pacing import Pacing
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal import outlining
from firelane_contracts.rehearsal.sends import Outlets
from firelane_contracts.rehearsal.walking import Played, play
from firelane_contracts.roots import FireRoots
from firelane_contracts.seen import Seen
from firelane_contracts.summaries import summary
from firelane_contracts.tokens import MISSING, paths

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
    at: float | None = None
    """Its time, if its fire is a stand-in that it shares with others."""


class Started(NamedTuple):
    cause: int
    at: float
    times: int
    record: str | None
    played: Played
    about: str = ""
    roots: FireRoots | None = None
    """Set, in place of `about`, if only its outline was played."""


class Tally:
    def __init__(self, plan: Plan, outlets: Outlets, public_url: str) -> None:
        self.plan = plan
        self.on_start: Callable[[Started], None] = lambda _: None
        self.in_full = False
        """Whether every run is rendered whole, and not only the samples."""
        self.strict = False
        """A field that it reads has left the table. That can fail any step, so an outline will not do."""
        self.by_day: Counter[int] = Counter()
        self.skipped: Counter[str] = Counter()
        self.contacts: Counter[str] = Counter()
        self.unsure_contacts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.records: set[int] = set()
        self._latest: deque[Started] = deque(maxlen=SAMPLES)
        self.sent = self.stopped = self.failed = self.delayed = 0
        self.longest_delay = 0.0
        self.outlets = outlets
        self._outline = outlining.player(plan, outlets)
        self._trigger = plan.trigger
        self._arrival: Arrival | None = None
        self._has_keys = _has_keys(plan)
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
        plan, fire, at = self.plan, one.fire, one.at or one.fire.at
        roots = FireRoots(fire, one.data, self._trigger, plan.inputs, one.payload)
        roots.now, roots.public_url, roots.project = at, self._public_url, plan.project
        if plan.record_table:
            roots.record = Seen(plan.record_table, one.payload, (), self.strict)
        arrival = self._arrival
        # Only its keys can make a stand-in arrive otherwise than it last did.
        if arrival is None or arrival.fire is not fire or self._has_keys:
            arrival = self._arrival = decide(fire, b"", plan, roots, at)
        if self._debounced:
            self.settle(at)
        if arrival.verdict:
            self.skipped[arrival.verdict.reason or arrival.verdict.status] += one.times
        elif self._watch and self._has_had_its_runs(at, self._watch.runs_per_day):
            self.skipped["daily_limit"] += 1
        elif arrival.gates:
            self._pace(self._played(one, at, roots, arrival.gates), arrival.gates)
        else:
            self._start(self._played(one, at, roots, None))

    def settle(self, now: float) -> None:
        """Start the debounced fires that nothing has taken the place of by `now`."""
        while self._debounced and next(iter(self._debounced.values()))[0] <= now:
            at, started, gates = self._debounced.popitem(last=False)[1]
            self._throttle(started, gates, at)

    def samples(self) -> list[Started]:
        """The latest runs that send anything, newest first."""
        return [self._whole(one, one.roots) if one.roots else one for one in reversed(self._latest)]

    def _whole(self, started: Started, roots: FireRoots) -> Started:
        return Started(*started[:4], *self._play(roots))

    def _play(self, roots: FireRoots) -> tuple[Played, str]:
        about = roots.payload["name"][:200] if self.plan.record_table else summary(roots.fire, roots)
        return play(self.plan, self.plan.steps, roots, self.outlets), about

    def _played(self, one: Occurrence, at: float, roots: FireRoots, gates: Gates | None) -> Started:
        record = one.payload["id"] if self.plan.record_table else None
        # Any number may wait for a debounce, so those cannot hold on to a payload from outside.
        if self.in_full or self.strict or (one.data and gates and gates.debounce):
            return Started(one.cause, at, one.times, record, *self._play(roots))
        return Started(one.cause, at, one.times, record, self._outline(roots), "", roots)

    def _has_had_its_runs(self, now: float, most: int) -> bool:
        while self._last_day and self._last_day[0] < now - DAY:
            self._last_day.popleft()
        return len(self._last_day) + len(self._debounced) >= most

    def _pace(self, started: Started, gates: Gates) -> None:
        self._number += 1
        if not self._number % _FORGET_EVERY:
            self._pacing.forget(started.at)
        if not gates.debounce:
            self._throttle(started, gates, started.at)
            return
        earlier = self._pacing.debounce(gates.debounce, self._number, started.at)
        if earlier and self._debounced.pop(earlier, None):
            self.skipped["debounced"] += 1
        self._debounced[self._number] = started.at + gates.debounce.period, started, gates

    def _throttle(self, started: Started, gates: Gates, now: float) -> None:
        if gates.throttle and (delay := self._pacing.reserve(gates.throttle, now) - now) > 0:
            self.delayed += 1
            self.longest_delay = max(self.longest_delay, delay)
        self._start(started)

    def _start(self, started: Started) -> None:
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
        if played.error:
            self.failed += times
            if played.error in self.errors or len(self.errors) < _MOST_ERRORS:
                self.errors[played.error] += times
        for address, unsure in played.contacts:
            if address in self.contacts or len(self.contacts) < MOST_RECIPIENTS:
                self.contacts[address] += times
                if unsure:
                    self.unsure_contacts[address] += times


def _has_keys(plan: Plan) -> bool:
    """Whether the gates that a fire meets depend on what it brings."""
    assert plan.automation is not None
    gates = (plan.automation.debounce, plan.automation.throttle, plan.target.concurrency)
    return any(paths([gate.key for gate in gates if gate]))
