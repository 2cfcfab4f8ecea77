"""Finds the set-up in which a peer does a job fastest on this machine, and warms a system up."""

from bench import rounds
from bench.results import number

_SECONDS = 1.0
_MOST_BYTES = 300_000_000


def prepare(trial, job):
    """Gives the doors for the job, and the system's rate when warm."""
    system = trial.system
    doors = system.offer(job)
    if tunings := tuple(system.tunings(job)):
        if tunings not in system.best:
            system.best[tunings] = _fastest(trial, job, doors, tunings)
        _change(system, system.best[tunings])
    return doors, _warm_up(trial, job, doors)


def runs_for(trial, job, rate, seconds):
    return trial.size(min(max(int(rate * seconds), 128), _MOST_BYTES // job.size))


def _fastest(trial, job, doors, tunings):
    rates = {}
    for tuning in tunings:
        _change(trial.system, tuning)
        rates[tuning] = _warm_up(trial, job, doors)
    ranked = sorted(rates, key=rates.get, reverse=True)
    tried = "; ".join(f"{tuning}: {number(rates[tuning])}" for tuning in ranked)
    trial.results.notes.append(
        f"{trial.name}, {job.manner} sink, runs/s in trials (the first was used): {tried}"
    )
    return ranked[0]


def _change(system, tuning):
    if system.tuning != tuning:
        system.tune(tuning)
        system.tuning = tuning


def _warm_up(trial, job, doors):
    # A slow sink is only kept busy by many runs at once.
    first, seconds = (1024, 2 * _SECONDS) if job.manner == "slow" else (128, _SECONDS)
    rate = rounds.flood(trial.system, job, doors, min(trial.size(first), first))["runs/s"]
    return rounds.flood(trial.system, job, doors, runs_for(trial, job, rate, seconds))["runs/s"]
