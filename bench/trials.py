"""Takes each system through the scenarios. Only one system runs at a time."""

import contextlib
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

from bench import usage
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

    def size(self, usual):
        return self.options.runs or usual

    def record(self, case, figures):
        self.results.add(case, self.name, figures)
        metric, value = next(iter(figures.items()))
        print(f"{self.name}: {case}: {metric} {number(value)}", file=sys.stderr)

    def repeat(self, case, measure):
        for _ in range(self.options.rounds):
            self.record(case, measure())
        if self.options.profile and self.name in OURS:
            with usage.profiled(self.system.services(), self.options.profile, f"{case} {self.name}"):
                measure()


def run_all(scenarios, systems, options, results):
    with Rig() as rig:
        for name in systems:
            chosen = {title: one for title, one in scenarios.items() if name in one.systems}
            _run_system(rig, name, chosen, options, results)


def _run_system(rig, name, scenarios, options, results):
    with contextlib.ExitStack() as running:
        system = None
        for title, scenario in scenarios.items():
            try:
                system = system or running.enter_context(SYSTEMS[name](rig))
                scenario.measure(Trial(name, system, options, results))
                spent = scenario.leaves_work
            except Exception as error:
                traceback.print_exc()
                print(system.logs()[-3000:] if system else "", file=sys.stderr)
                results.failures.append(f"{title} on {name}: {error}")
                spent = True
            if spent:
                running.close()
                system = None
