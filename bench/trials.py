"""Takes each system through the scenarios. Only one system is at work at a time."""

import contextlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import turns, usage
from bench.results import Results, number
from bench.rig import Rig
from bench.systems import OURS, SYSTEMS


@dataclass
class Options:
    rounds: int
    runs: int | None = None
    profile: Path | None = None


@dataclass
class Trial:
    """One system, as a scenario sees it."""

    name: str
    system: object
    options: Options
    results: Results
    give_way: Callable = lambda: None
    """Lets the other systems have a round."""
    scale: int = 1

    def size(self, usual):
        return (self.options.runs or usual) * self.scale

    def record(self, case, figures):
        self.results.add(case, self.name if self.scale == 1 else f"{self.name}, {self.scale}x", figures)
        metric, value = next(iter(figures.items()))
        print(f"{self.name}: {case}: {metric} {number(value)}", file=sys.stderr)

    def unrecorded(self):
        return replace(self, results=Results())

    def repeat(self, case, measure):
        for _ in range(self.options.rounds):
            self.give_way()
            self.record(case, measure())
        if self.options.profile and self.name in OURS:
            with usage.profiled(self.system.services(), self.options.profile, f"{case} {self.name}"):
                measure()


def run_all(scenarios, systems, options, results):
    with Rig() as rig:
        for title, scenario in scenarios.items():
            if scenario.alternates:
                names = [name for name in systems if name in scenario.systems]
                turns.alternate(
                    [partial(_run_system, rig, name, {title: scenario}, options, results) for name in names]
                )
        for name in systems:
            chosen = {
                title: one for title, one in scenarios.items() if name in one.systems and not one.alternates
            }
            _run_system(rig, name, chosen, options, results)


def _run_system(rig, name, scenarios, options, results, give_way=Trial.give_way):
    with contextlib.ExitStack() as running:
        system = None
        planned = [(title, one, scale) for title, one in scenarios.items() for scale in one.scales]
        for title, scenario, scale in planned:
            try:
                system = system or running.enter_context(SYSTEMS[name](rig))
                scenario.measure(Trial(name, system, options, results, give_way, scale))
                spent = scenario.leaves_work
            except Exception as error:
                traceback.print_exc()
                print(system.logs()[-3000:] if system else "", file=sys.stderr)
                results.failures.append(f"{title} on {name}: {error}")
                spent = True
            if spent:
                running.close()
                system = None
