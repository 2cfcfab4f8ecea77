"""A round's result, as data and as Markdown."""

import math
from collections import Counter, defaultdict
from statistics import median

from tests.faults.checker import Evidence, violations
from tests.faults.recovery import MOST_SECONDS, recoveries

_EXAMPLES = 5


def summary(observed):
    timed = list(zip(observed.faults, recoveries(observed, observed.faults), strict=True))
    by_kind = defaultdict(list)
    for fault, recovery in timed:
        by_kind[fault.kind].append(recovery.seconds)
    slow = [
        f"{fault.kind}, which ended at {fault.ended:.0f}: {seconds:.1f} s for {waited_for}"
        for fault, (seconds, waited_for) in timed
        if seconds > MOST_SECONDS
    ]
    return {
        "faults": {
            kind: {"count": len(times), "median": _rounded(median(times)), "worst": _rounded(max(times))}
            for kind, times in sorted(by_kind.items(), key=lambda item: item[0].lower())
        },
        "totals": _totals(observed),
        "violations": violations(observed) | {f"recovery over {MOST_SECONDS} s": slow},
    }


def markdown(result):
    lines = ["| Fault | Count | Median recovery | Worst |", "|---|---|---|---|"]
    for kind, row in result["faults"].items():
        times = " | ".join("never" if row[name] is None else f"{row[name]} s" for name in ("median", "worst"))
        lines.append(f"| {kind} | {row['count']} | {times} |")
    lines += ["", "| Total | |", "|---|---|"]
    lines += [f"| {name} | {count:,} |" for name, count in result["totals"].items()]
    lines += ["", "| Violation | Found |", "|---|---|"]
    lines += [f"| {name} | {len(found):,} |" for name, found in result["violations"].items()]
    examples = [
        f"- {name}: {line}" for name, found in result["violations"].items() for line in found[:_EXAMPLES]
    ]
    return "\n".join([*lines, "", *examples]).strip()


def _rounded(seconds):
    return round(seconds, 1) if seconds < math.inf else None


def _totals(observed):
    sent = Counter((request.run, request.step) for request in observed.requests)
    evidence = Evidence(observed)
    inbox = [alert for alert in observed.alerts if alert.channel == "inbox"]
    return {
        "seconds": round(observed.ended - observed.began),
        "faults": len(observed.faults),
        "acknowledged fires": sum(bool(one.acknowledged_at) for one in observed.deliveries),
        "schedule slots": sum(bool(run.slot) for run in observed.runs),
        "runs": len(observed.runs),
        "requests to the sink": len(observed.requests),
        "steps in flight sent again, with the same key": sent.total() - len(sent),
        "requests that a frozen runner sent late": len(evidence.late),
        "at_most_once outcomes unknown": sum("Outcome unknown" in (run.error or "") for run in observed.runs),
        "records": len(observed.ledger),
        "approvals": len(observed.asked_to_approve),
        "model calls": len(observed.model_calls),
        "alerts": len(inbox),
        "alerts that name a later failure of their streak": sum(
            evidence.streaks.turn(alert) != (alert.kind, alert.run) for alert in inbox
        ),
        "dead letters": len(observed.dead_letters),
    }
