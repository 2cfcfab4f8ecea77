"""Whether a deployment slows down as it runs and its history grows."""

import statistics
import time

from sqlalchemy import func, insert, literal_column, select

from bench import rounds, tuning
from bench.rounds import Job
from bench.systems import SYSTEMS
from firelane_store.schema.runs import fires, runs, steps
from firelane_store.sequence import seq_at

_SOAK_SECONDS = 300
_SOAK_WINDOWS = 20
_PAIRS = 7
_RANDOM_IDS = {"sqlite": "lower(hex(randomblob(16)))", "postgresql": "md5(random()::text)"}


def soak(trial):
    """Five minutes of the main job, then its rate with a million runs in history."""
    job, windows, total = Job(), [], 0
    doors, rate = tuning.prepare(trial, job)
    began = time.monotonic()
    for _ in range(_SOAK_WINDOWS):
        count = tuning.runs_for(trial, job, rate, _SOAK_SECONDS / _SOAK_WINDOWS)
        figures = rounds.flood(trial.system, job, doors, count)
        trial.record("soak, each window", figures)
        windows.append(rate := figures["runs/s"])
        total += count
    summary = {
        "last 3 windows / first 3": statistics.mean(windows[-3:]) / statistics.mean(windows[:3]),
        "slowest window / median": min(windows) / statistics.median(windows),
        "runs": total,
        "seconds": time.monotonic() - began,
    }
    trial.record("soak", summary)
    _against_a_new_one(trial, job, doors, tuning.runs_for(trial, job, rate, 2))


def _against_a_new_one(trial, job, doors, count):
    """In alternating rounds, which a drift of the machine's speed affects alike."""
    aged, days = trial.system, 1
    while (kept := aged.deployment.transact(_count)) < trial.size(1_000_000):
        aged.deployment.transact(lambda connection, days=days: _double(connection, days))
        days *= 2
    with SYSTEMS[trial.name](aged.rig) as new:
        new_doors = new.offer(job)
        for pair in range(-1, _PAIRS):
            old_rate, new_rate = (
                rounds.flood(system, job, its, count)["runs/s"]
                for system, its in ((aged, doors), (new, new_doors))
            )
            if pair >= 0:
                figures = {"of a new one's rate": old_rate / new_rate, "runs/s": old_rate, "in history": kept}
                trial.record("soak, aged", figures)


def _count(connection):
    return connection.scalar(select(func.count()).select_from(runs))


def _double(connection, days):
    """Copy each run to so many days earlier, under a new id as random as a real one."""
    for table, key in ((runs, "seq"), (fires, "seq"), (steps, "run_seq")):
        columns = dict(table.c.items()) | {key: table.c[key] - seq_at(days * 86400)}
        if table is runs:
            columns["id"] = literal_column(_RANDOM_IDS[connection.dialect.name])
        connection.execute(insert(table).from_select(list(columns), select(*columns.values())))
