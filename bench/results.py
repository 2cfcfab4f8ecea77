"""Every round's figures, and the tables of medians, spread and ratios made from them."""

import json
import os
import platform
import statistics

from bench.systems import OURS

PLAIN = "main, 1 step"
_COMPARED = ("runs/s", "accepted/s", "p50 ms", "p99 ms")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Results:
    def __init__(self):
        self.cases = {}
        """{case: {system: {metric: a value for each round}}}"""
        self.notes = []
        self.failures = []

    def add(self, case, system, figures):
        metrics = self.cases.setdefault(case, {}).setdefault(system, {})
        for metric, value in figures.items():
            metrics.setdefault(metric, []).append(value)

    def median(self, case, system, metric):
        values = self.cases.get(case, {}).get(system, {}).get(metric)
        return statistics.median(values) if values else None

    def json(self):
        return json.dumps({"machine": _machine(), **vars(self)}, indent=1)

    def text(self):
        lines = [f"\n{_machine()}. Each figure is the median (least to most) of its rounds."]
        for case in self.cases:
            lines += ["", *self._table(case), *self._ratios(case)]
        return "\n".join([*lines, "", *self.notes, *(f"FAILED: {one}" for one in self.failures)])

    def _table(self, case):
        systems = self.cases[case]
        metrics = list(dict.fromkeys(metric for figures in systems.values() for metric in figures))
        totals = [metric.partition(":")[0] for metric in metrics]
        rows = [[case, *systems]]
        for metric in sorted(metrics, key=lambda metric: totals.index(metric.partition(":")[0])):
            rows.append([f"  {metric}", *(_cell(figures.get(metric)) for figures in systems.values())])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    def _ratios(self, case):
        for system in (name for name in OURS if name in self.cases[case]):
            for metric in _COMPARED:
                others = {
                    peer: self.median(case, peer, metric) for peer in self.cases[case] if peer not in OURS
                }
                if case != PLAIN:
                    others[f'its own "{PLAIN}"'] = self.median(PLAIN, system, metric)
                ours = self.median(case, system, metric)
                if ours and (
                    ratios := [f"{ours / value:.2f}x {who}" for who, value in others.items() if value]
                ):
                    yield f"  => {system}, {metric}: {', '.join(ratios)}"


def _cell(values):
    if not values:
        return ""
    spread = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(statistics.median(values)) + spread


def _machine():
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
