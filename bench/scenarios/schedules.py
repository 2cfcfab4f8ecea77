"""How late schedules start."""

import math
import time

from bench import checks, rounds

_ORDINARY = 5
_CROWD_SECONDS = 20


def schedules(trial):
    """Lateness of an ordinary slot, and of 10,000 that are due in the same second."""
    system, sink = trial.system, trial.system.rig.sink
    sink.clear()
    system.mark()
    names = _add(system, "ordinary", 1, _ORDINARY)
    trial.repeat("schedules, an ordinary slot", lambda: _ordinary(system, min(trial.size(7), 7)))
    for name in names:
        system.deployment.act(name, "pause")
    count = trial.size(10_000)
    period = max(2, _CROWD_SECONDS * count // 10_000)
    _add(system, "crowd", period, count)
    trial.repeat(f"schedules, {count:,} at once", lambda: _crowd(system, period, count))


def _add(system, label, seconds, copies):
    step = system.step("ok", label, body="{{schedule.at}}")
    return system.add({"trigger": {"schedule": {"every": f"{seconds}s"}}, "steps": [step]}, copies)


def _ordinary(system, seconds):
    first = _next_slot(1)
    lateness = _lateness(system, "ordinary", first, first + seconds - 1, _ORDINARY * seconds)
    return rounds.percentiles([started for started, _ in lateness])


def _crowd(system, period, count):
    slot = _next_slot(period)
    started, arrived = map(max, zip(*_lateness(system, "crowd", slot, slot, count), strict=True))
    return {"all started, s": started, "all at the sink, s": arrived}


def _next_slot(period):
    """A second is left for a new definition to reach every service."""
    return math.ceil((time.time() + 1) / period) * period


def _lateness(system, label, first, last, count):
    """For each run of those slots: how long after its slot it started, and reached the sink."""
    time.sleep(last + 0.5 - time.time())
    where = f"slot BETWEEN {first} AND {last} AND status = 'succeeded'"
    checks.reach("Runs of the slots", lambda: system.count(where), count, interval=0.5)
    runs, arrived = system.runs("id, slot, started_at", where), system.rig.sink.received()[label]
    checks.equal("Runs of the slots", len(runs), count)
    ids = {id for id, _, _ in runs}
    checks.same_ids(succeeded=ids, received=ids.intersection(arrived))
    return [(started - slot, arrived[id] - slot) for id, slot, started in runs]
