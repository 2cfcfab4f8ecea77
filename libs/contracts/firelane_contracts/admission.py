"""What becomes of a fire, as far as the fire and its plan alone decide it."""

from dataclasses import dataclass
from typing import NamedTuple

from firelane_contracts import ids, seen
from firelane_contracts.conditions import Condition
from firelane_contracts.events import MAX_DEPTH, Fire
from firelane_contracts.payloads import BadPayload
from firelane_contracts.plans import Plan
from firelane_contracts.roots import FireRoots
from firelane_contracts.statuses import PAUSED, Overlap, RunStatus
from firelane_contracts.tokens import Scope

# A slot that reaches the runner this late was held up by downtime, not by the run before it.
_LATE_SECONDS = 2.0
_MOST_QUEUED_SLOTS = 1_000_000


class Verdict(NamedTuple):
    """How a run ends."""

    status: RunStatus
    reason: str | None = None
    detail: str | None = None
    blocked_by: str | None = None
    """The run that was in the way, or that took its place."""


class Lane(NamedTuple):
    """Runs that share a limit."""

    name: str
    overlap: Overlap
    limit: int
    max_queued: int


class Pace(NamedTuple):
    name: str
    period: float
    limit: int = 1


class Gates(NamedTuple):
    """What a run must pass before it starts."""

    debounce: Pace | None
    throttle: Pace | None
    lanes: list[Lane]
    patience: float | None = None
    """How long it may wait for its lanes before it is skipped."""


@dataclass(slots=True)
class Arrival:
    fire: Fire
    plan: Plan
    record: bytes
    """The fire, encoded."""
    verdict: Verdict | None = None
    """Set when it will not run."""
    gates: Gates | None = None


class Admitted(NamedTuple):
    arrival: Arrival
    seq: int
    status: RunStatus
    """`running` means that the caller now owns it, at epoch 0."""
    reason: str | None
    detail: str | None
    blocked_by: str | None


def decide(fire: Fire, record: bytes, plan: Plan, roots: FireRoots, now: float) -> Arrival:
    scope, roots.project = Scope(roots), plan.project
    try:
        if verdict := _verdict(fire, plan, scope):
            return Arrival(fire, plan, record, verdict)
        return Arrival(fire, plan, record, None, _gates(fire, plan, scope, now))
    except BadPayload as error:
        return Arrival(fire, plan, record, Verdict("refused", "bad_payload", str(error)))


def _verdict(fire: Fire, plan: Plan, scope: Scope) -> Verdict | None:
    if fire.refusal:
        return Verdict(fire.refusal.status, fire.refusal.reason, fire.refusal.detail)
    if fire.status in PAUSED and not fire.by:
        return Verdict("skipped", "paused", "The automation was paused when this arrived.")
    if (fire.depth or 0) >= MAX_DEPTH:
        detail = f"{MAX_DEPTH} automations had already set each other off in this chain, so it stops here."
        return Verdict("skipped", "loop_guard", detail)
    if plan.record_table and (fire.body is None or (fire.origin or {}).get("table") != plan.record_table):
        return Verdict("skipped", "no_record", f"It brings no record of the table {plan.record_table}.")
    when = plan.automation and plan.automation.when
    if when and _is_to_be_judged(fire) and (failure := _failure(when, fire, scope)):
        return Verdict("skipped", "condition", failure)
    return None


def _is_to_be_judged(fire: Fire) -> bool:
    if fire.passed:
        return bool(fire.rerun_of)
    # Run now without a payload has nothing for the conditions to look at.
    again = (fire.slot or fire.trigger == "table") and (fire.rerun_of or fire.timing)
    return bool(not fire.by or fire.body or again)


def _failure(when: Condition, fire: Fire, scope: Scope) -> str | None:
    if fire.rerun_of and seen.reads_withheld(when.paths(), fire.origin):
        # The values are not there to be judged again, so the first answer stands.
        return None if fire.passed else seen.UNSAID
    return when.failure(scope)


def _gates(fire: Fire, plan: Plan, scope: Scope, now: float) -> Gates | None:
    automation, concurrency = plan.automation, plan.target.concurrency
    # Runs that a person asked for in bulk wait their turn rather than crowd each other out.
    in_bulk = bool(fire.rerun_of or fire.timing == "backfill")
    debounce = throttle = patience = None
    lanes = []
    if automation and (wanted := automation.debounce) and not fire.by:
        debounce = Pace(ids.derived(plan.id, "debounce", scope.text(wanted.key)), wanted.period.seconds)
    if automation and (rate := automation.throttle) and (in_bulk or not fire.by):
        throttle = Pace(
            ids.derived(plan.id, "throttle", scope.text(rate.key)), rate.period.seconds, rate.limit
        )
    schedule, watch = automation and automation.trigger.schedule, automation and automation.trigger.table
    if watch and watch.overlap != "allow":
        lanes.append(
            Lane(ids.derived(plan.id, "table"), "queue" if in_bulk else watch.overlap, 1, _MOST_QUEUED_SLOTS)
        )
    # With a table, overlap is judged for the slot as a whole, before it has any runs.
    if schedule and schedule.overlap != "allow" and not schedule.table:
        overlap: Overlap = "queue" if in_bulk else schedule.overlap
        if overlap == "skip" and (fire.timing or now - fire.at > _LATE_SECONDS):
            overlap, patience = "queue", schedule.catch_up.seconds
        lanes.append(Lane(ids.derived(plan.id, "schedule"), overlap, 1, _MOST_QUEUED_SLOTS))
    if concurrency.overlap != "allow":
        name = ids.derived(plan.target_id, "key", scope.text(concurrency.key))
        overlap = "queue" if in_bulk else concurrency.overlap
        lanes.append(Lane(name, overlap, concurrency.limit, concurrency.max_queued))
        if overlap == "queue":
            patience = None
    if watch and debounce:
        # It reaches its lanes only later, where nothing would make up for a skip.
        lanes = waiting(lanes)
    return Gates(debounce, throttle, lanes, patience) if debounce or throttle or lanes else None


def waiting(lanes: list[Lane]) -> list[Lane]:
    """The same lanes, for a run that waits where others are skipped."""
    return [lane._replace(overlap="queue") if lane.overlap == "skip" else lane for lane in lanes]
