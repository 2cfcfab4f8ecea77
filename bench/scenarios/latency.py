"""Time from sending a webhook until its step reaches the sink."""

from bench import checks, load, rounds, tuning
from bench.rounds import Job, Round

PER_SECOND = 20
_MOST_PROBES = 120 * PER_SECOND


def latency(trial):
    """From POST to the sink, at 20 a second."""
    doors, _ = tuning.prepare(trial, Job())
    trial.repeat("latency", lambda: _alone(trial.system, doors, trial.size(100)))


def fairness(trial):
    """How much a hanging target, or a backlog of 100,000, delays another automation."""
    system, rig, backlog = trial.system, trial.system.rig, trial.size(100_000)
    doors, _ = tuning.prepare(trial, Job())
    few = min(backlog, 3 * PER_SECOND)
    trial.record("fairness, alone", _alone(system, doors, few))

    busy = system.offer(Job(manner="held"))
    round = Round(system)
    rig.run(rig.sink.hold())
    flooded = rig.run(load.flood(busy[0].ports, load.signed(busy, min(backlog, 2000))))
    probes = {"a target hangs": rig.run(probe(doors, few))}
    arriving = rig.begin(load.flood(busy[0].ports, load.signed(busy, backlog - len(flooded))))
    probes["a backlog arrives"] = rig.run(probe(doors, until=arriving.done))
    flooded |= arriving.result()
    rig.run(rig.sink.release())
    probes["a backlog drains"] = rig.run(probe(doors, until=lambda: len(rig.sink.arrivals) >= backlog))

    checks.equal("Runs in the backlog", len(flooded), backlog)
    everyone = set(flooded).union(*probes.values())
    round.finish(len(everyone))
    round.verify(Job(), everyone)
    arrived = rig.sink.received()["0"]
    for phase, sent in probes.items():
        trial.record(f"fairness, while {phase}", rounds.delays(sent, arrived) | {"probes": len(sent)})


def probe(doors, count=_MOST_PROBES, per_second=PER_SECOND, **options):
    return load.paced(doors[0].ports, load.signed(doors, count), per_second, **options)


def _alone(system, doors, count):
    round = Round(system)
    sent = system.rig.run(probe(doors, count))
    round.finish(count)
    round.verify(Job(), sent)
    return rounds.delays(sent, system.rig.sink.received()["0"])
