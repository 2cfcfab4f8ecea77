"""Runs a second, for jobs of several shapes."""

from bench import rounds, tuning
from bench.results import PLAIN
from bench.rounds import Job

_ROUND_SECONDS = 3


def main(trial):
    """A 1 KB signed POST, one or three HTTP steps, the outcome stored."""
    plain(trial)
    _rate(trial, "main, 3 steps", Job(steps=3))


def keyed(trial):
    """A queue with limit 1, over 1,000 keys."""
    plain(trial)
    _rate(trial, "keyed", Job(keyed=True))


def slow_sink(trial):
    """A target that takes 200 ms."""
    _rate(trial, "slow-sink", Job(manner="slow"), seconds=5)


def bodies(trial):
    """Bodies of 100 B, 30 KB and 1 MB."""
    for name, size in {"100 B": 100, "30 KB": 30_000, "1 MB": 1_000_000}.items():
        _rate(trial, f"bodies, {name}", Job(size=size), seconds=2)


def many(trial):
    """The traffic spread over 1,000 automations."""
    plain(trial)
    _rate(trial, "many", Job(copies=min(trial.size(1000), 1000)))


def plain(trial):
    """The rate that others are compared with, measured once."""
    if trial.results.median(PLAIN, trial.name, "runs/s") is None:
        _rate(trial, PLAIN, Job())


def _rate(trial, case, job, seconds=_ROUND_SECONDS):
    doors, rate = tuning.prepare(trial, job)
    runs = tuning.runs_for(trial, job, rate, seconds)
    trial.repeat(case, lambda: rounds.flood(trial.system, job, doors, runs) | {"runs in a round": runs})
