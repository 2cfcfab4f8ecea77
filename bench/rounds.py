"""One round of webhooks, from the first request until the store shows that every run succeeded."""

import math
import time
from dataclasses import dataclass

from bench import checks, load, usage


@dataclass(frozen=True)
class Job:
    """What each webhook sets off: `steps` requests that carry its body to the sink."""

    steps: int = 1
    manner: str = "ok"
    """How the sink answers."""
    size: int = load.BODY_BYTES
    keyed: bool = False
    copies: int = 1
    """Automations that share the traffic."""


class Round:
    """Forgets what the sink and the store saw before, and takes the CPU time from here on."""

    def __init__(self, system):
        self._system, self._sink = system, system.rig.sink
        self._sink.clear()
        system.mark()
        self._cpu, self._own_cpu = usage.cpu_seconds(system.processes()), time.process_time()
        self.began = time.time()

    def finish(self, requests):
        """The store is not asked until the sink has every request, so that probing it costs nothing."""
        checks.reach("Requests at the sink", lambda: len(self._sink.arrivals), requests)
        checks.reach("Storing the outcomes", lambda: self._system.settled(requests), True)
        self.seconds = time.time() - self.began
        cpu = usage.cpu_seconds(self._system.processes())
        self._cpu = {name: cpu[name] - self._cpu[name] for name in cpu}
        self._own_cpu = time.process_time() - self._own_cpu

    def verify(self, job, acknowledged):
        received = self._sink.received()
        steps = {f"step {step}": received.get(str(step), ()) for step in range(job.steps)}
        checks.same_ids(acknowledged=acknowledged, succeeded=self._system.succeeded(), **steps)
        checks.equal("Requests at the sink", len(self._sink.arrivals), len(acknowledged) * job.steps)
        checks.equal("Sizes of their bodies", {size for _, size, _ in self._sink.arrivals}, {job.size})

    def figures(self, runs):
        cpu = {name: seconds * 1000 / runs for name, seconds in self._cpu.items()}
        return {
            "runs/s": runs / self.seconds,
            **itemized("CPU ms/run", cpu),
            "load and sink, CPU ms/run": self._own_cpu * 1000 / runs,
            **itemized("PSS MB", usage.pss_megabytes(self._system.processes())),
        }


def flood(system, job, doors, runs):
    requests = load.signed(doors, runs, job.size)
    round = Round(system)
    sent = system.rig.run(load.flood(doors[0].ports, requests))
    checks.equal("Distinct ids acknowledged", len(sent), runs)
    round.finish(runs * job.steps)
    round.verify(job, sent)
    return round.figures(runs)


def itemized(metric, parts):
    details = {f"{metric}: {name}": value for name, value in parts.items()} if len(parts) > 1 else {}
    return {metric: sum(parts.values()), **details}


def delays(sent, arrived):
    return percentiles([arrived[run] - at for run, at in sent.items()])


def percentiles(seconds):
    ordered = sorted(seconds)
    ranks = {"p50 ms": 0.5, "p99 ms": 0.99, "max ms": 1}
    return {name: ordered[math.ceil(len(ordered) * rank) - 1] * 1000 for name, rank in ranks.items()}
