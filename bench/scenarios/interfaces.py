"""How long a person waits."""

import statistics

from bench import history
from bench.calls import commands, lists, operations
from bench.calls.stopwatch import Stopwatch
from firelane_contracts import topics
from firelane_platform.bus import Message
from tests.on_call_tools import publish


def interfaces(trial):
    """Each API call, console page and command, with 500 automations and 100,000 runs."""
    system = trial.system
    system.equip()
    readers = history.fill(system.deployment, automations=500 * trial.scale, runs=trial.size(100_000))
    publish(system.deployment, *[Message(topics.FIRES, b"unreadable")] * 20 * trial.scale)
    watch = Stopwatch(system.deployment)
    for _ in range(trial.options.rounds):
        lists.read(watch, readers)
        operations.operate(watch, system, trial.scale)
    commands.command(watch, system, trial.scale)
    watch.request(readers.admin, "POST", "/api/v1/dead-letters/discard")
    watch.command("doctor")
    if system.deployment.embedded:
        commands.keep(watch, system)
    for kind, calls in watch.milliseconds().items():
        slowest_first = dict(sorted(calls.items(), key=lambda call: -call[1]))
        summary = {"median": statistics.median(calls.values()), "how many": len(calls)}
        trial.record(f"{kind}, ms", summary | slowest_first)
    if trial.scale == 1:
        trial.results.notes.append(f"Not timed on {trial.name}: {', '.join(watch.unseen())}")
