"""A batch of runs of one automation, however they are started."""

import time

from bench import checks, load, usage

_ENDED = "ended_at IS NOT NULL"


def measure(trial, title, kind, name, count, start):
    """`start()` must set off `count` runs of the automation, and each of them must succeed."""
    system = trial.system
    own = f"definition_id IN (SELECT id FROM definitions WHERE name = '{name}')"
    system.mark()
    cpu, began = _cpu_seconds(system), time.time()
    # A schedule's runs are timed from their slot.
    began = start() or began
    checks.reach(f"Runs of {kind}", lambda: system.count(f"{own} AND {_ENDED}"), count, interval=0.1)
    cpu = _cpu_seconds(system) - cpu
    runs = system.runs("status, error, ended_at", own)
    checks.equal(f"Outcomes of {kind}", {run[:2] for run in runs}, {("succeeded", None)})
    checks.equal(f"Runs of {kind}", len(runs), count)
    trial.record(f"{title}, runs/s", {kind: count / (max(run[2] for run in runs) - began)})
    trial.record(f"{title}, CPU ms/run", {kind: cpu * 1000 / count})


def webhooks(system, name, count):
    doors = system.doors_of([name])
    requests = load.signed(doors, count)

    def start():
        system.rig.run(load.flood(doors[0].ports, requests))

    return start


def _cpu_seconds(system):
    return sum(usage.cpu_seconds(system.processes()).values())
