"""How long after a fault's end work was moving again."""

import math
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from tests.faults.automations import KINDS

MOST_SECONDS = 15


class Recovery(NamedTuple):
    seconds: float
    """Infinite if it never came."""
    waited_for: str


def run_ids(observed):
    """By token: the runs that its answers named, and those that brought it to the sink."""
    found = defaultdict(set, {one.token: set(one.run_ids) for one in observed.deliveries})
    for request in observed.requests:
        if not KINDS[request.kind].every:
            found[request.token].add(request.run)
    return found


def owed_slots(observed, kind):
    every = KINDS[kind].every
    return range(math.ceil(observed.began / every) * every, math.floor(observed.ended) + 1, every)


class Streaks:
    """The turns of `flaky` from working to failing, and back. Each owes one alert.

    Outcomes reach the notifier in any order, and its alert names the first failure that it hears of.
    So any failed run stands for its streak.
    """

    def __init__(self, observed, ids, runs):
        sent = (one for one in observed.deliveries if one.kind == "flaky")
        ended = [runs[id] for one in sent for id in ids[one.token] if id in runs and runs[id].ended_at]
        self.owed, self._first = [], {}
        for fails, streak in groupby(ended, lambda run: run.status != "succeeded"):
            members = [run.id for run in streak]
            if fails:
                self._first |= dict.fromkeys(members, members[0])
            if fails or self.owed:
                self.owed.append(("run_failed" if fails else "run_recovered", members[0]))

    def turn(self, alert):
        """What it tells of, spelled as in `owed`."""
        return alert.kind, self._first.get(alert.run, alert.run)


def recoveries(observed, faults):
    """For each fault, the time until all of these held:

    - every fire accepted before its end has ended, and every alert owed for those has been delivered;
    - of each kind of traffic, and of alerts, one that was accepted after its end has too;
    - each ingest replica has acknowledged something.
    """
    work = _work(observed)
    return [_recovery(work, fault.ended) for fault in faults]


def _recovery(work, end):
    waits = [Recovery(0, "nothing")]
    for name, spans in work.items():
        backlog = max((done for accepted, done in spans if accepted <= end), default=end)
        fresh = min((done for accepted, done in spans if accepted > end), default=math.inf)
        waits += [Recovery(backlog - end, f"earlier {name}"), Recovery(fresh - end, f"new {name}")]
    return max(waits)


def _work(observed):
    """By name: when each piece of work was accepted, and when it was done."""
    ids, runs = run_ids(observed), {run.id: run for run in observed.runs}
    ends = defaultdict(lambda: math.inf, {run.id: run.ended_at for run in observed.runs if run.ended_at})
    work = {name: [] for name, kind in KINDS.items() if kind.share}
    for one in observed.deliveries:
        if one.acknowledged_at and one.kind in work:
            done = max((ends[id] for id in ids[one.token]), default=math.inf)
            work[one.kind].append((one.acknowledged_at, done))
    for door, times in _acknowledgements(observed).items():
        work[door] = list(zip(times, times, strict=True))
    slots = {(run.kind, run.slot): run.id for run in observed.runs if run.slot}
    for name, kind in KINDS.items():
        if kind.every:
            work[name] = [(slot, ends[slots.get((name, slot))]) for slot in owed_slots(observed, name)]
    streaks = Streaks(observed, ids, runs)
    posted = {streaks.turn(one): one.at for one in reversed(observed.alerts) if one.channel == "webhook"}
    work["alerts"] = [(runs[turn[1]].accepted_at, posted.get(turn, math.inf)) for turn in streaks.owed]
    return work


def _acknowledgements(observed):
    times = defaultdict(list)
    for one in observed.deliveries:
        if one.acknowledged_at:
            times[one.door].append(one.acknowledged_at)
    return times
