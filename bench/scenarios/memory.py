"""What Firelane takes when idle, and when much work is waiting."""

import time

from bench import checks, load, rounds, usage
from bench.rounds import Job
from firelane_testing.servers.ports import exchange

_IDLE_SECONDS = 5
_PORTIONS = 5


def footprint(trial):
    """Time until `up` is ready, and its CPU and memory when idle."""
    system = trial.system
    system.offer(Job())
    system.add({"trigger": {"schedule": {"cron": "0 0 1 1 *"}}, "steps": [{"log": "A new year"}]})
    trial.repeat("footprint", lambda: {"ready, s": _restart(system.deployment), **_idle(system)})


def backlog(trial):
    """Memory while a backlog grows to 500,000 behind a target that hangs."""
    system, total = trial.system, trial.size(500_000)
    doors = system.offer(Job(manner="held"))
    system.rig.run(system.rig.sink.hold())
    system.mark()
    sent = set()
    for portion in range(1, _PORTIONS + 1):
        _fill(system, doors, sent, total * portion // _PORTIONS)
        trial.record(
            f"backlog of {len(sent):,}", rounds.itemized("PSS MB", usage.pss_megabytes(system.services()))
        )
    checks.same_ids(acknowledged=sent, live=system.ids("status IN ('queued', 'running')"))


def waiting(trial):
    """Memory that 100,000 waiting runs add to a runner."""
    system, count = trial.system, trial.size(100_000)
    doors = system.doors({"steps": [{"wait": "7d"}, {"log": "A week later"}]})
    runner = {"runner": [system.deployment.member("runner").process.pid]}
    system.mark()
    sent, sizes = set(), []
    warm_up = min(count, 5000)
    for goal in (warm_up, warm_up + count):
        _fill(system, doors, sent, goal, "status = 'waiting'")
        sizes.append(usage.pss_megabytes(runner)["runner"])
    checks.same_ids(acknowledged=sent, waiting=system.ids("status = 'waiting'"))
    before, after = sizes
    trial.record(
        f"waiting, {count:,} runs", {"added MB": after - before, "before MB": before, "after MB": after}
    )


def _fill(system, doors, sent, goal, where="TRUE"):
    sent.update(system.rig.run(load.flood(doors[0].ports, load.signed(doors, goal - len(sent)))))
    checks.reach("Runs in the store", lambda: system.count(where), goal, interval=1)


def _restart(deployment):
    deployment.stop()
    began, port = time.monotonic(), deployment.member("api").port
    deployment.start(wait=False)
    request = b"GET /readyz HTTP/1.1\r\nhost: bench\r\n\r\n"
    checks.reach("Starting", lambda: exchange(port, request).startswith(b"HTTP/1.1 200"), True, interval=0.01)
    return time.monotonic() - began


def _idle(system):
    processes = system.services()
    time.sleep(1)
    before = usage.cpu_seconds(processes)["up"]
    time.sleep(_IDLE_SECONDS)
    return {
        "idle, % of a core": (usage.cpu_seconds(processes)["up"] - before) / _IDLE_SECONDS * 100,
        "PSS MB": usage.pss_megabytes(processes)["up"],
        # PSS splits the libraries that it shares with this process.
        "RSS MB": usage.rss_megabytes(processes)["up"],
    }
