"""Recovering from an outage of the target."""

from datetime import UTC, datetime

from bench import checks, load
from bench.rounds import Job, Round
from bench.scenarios.rates import plain
from tests.harness.client import ok

_JOB = Job(manner="flaky")


def replay(trial):
    """One request that reruns 10,000 failed runs."""
    plain(trial)
    doors = trial.system.offer(_JOB)
    trial.repeat("replay", lambda: _rerun(trial.system, doors, trial.size(10_000)))


def _rerun(system, doors, count):
    since = _now()
    failed = _fail(system, doors, count)
    request = {"mode": "rerun", "status": "failed", "since": since, "until": _now()}
    round = Round(system)
    ok(system.deployment.api.post("/replays", json=request))
    round.finish(count)
    reruns = dict(system.runs("id, rerun_of"))
    round.verify(_JOB, reruns)
    checks.same_ids(failed=failed, rerun=reruns.values())
    checks.equal("Reruns", len(reruns), count)
    return round.figures(count)


def _fail(system, doors, count):
    system.rig.sink.broken = True
    round = Round(system)
    sent = system.rig.run(load.flood(doors[0].ports, load.signed(doors, count)))
    round.finish(count)
    system.rig.sink.broken = False
    checks.same_ids(acknowledged=sent, failed=system.ids("status = 'failed'"))
    return sent


def _now():
    return datetime.now(UTC).isoformat()
