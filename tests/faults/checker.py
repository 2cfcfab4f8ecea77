"""The guarantees, as a pure function of what was observed. It compares sets of ids, never totals."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from itertools import pairwise

from tests.faults.automations import FAILS, KINDS, WRITERS
from tests.faults.recovery import Streaks, owed_slots, run_ids

# From the sink's answer to the step's checkpoint, on a busy machine: until then the step is in flight.
_CHECKPOINT_SECONDS = 2
# How soon after being continued a frozen runner has sent what it had already decided to send.
_THAW_SECONDS = 2


def violations(observed):
    """By guarantee, a line for each breach."""
    evidence = Evidence(observed)
    checks = {
        "lost": _lost,
        "second run": _second_runs,
        "wrong outcome": _wrong_outcomes,
        "step repeated": _repeats,
        "model call repeated": _model_calls,
        "wrong record": _records,
        "limit exceeded": _over_limit,
        "out of order": _out_of_order,
        "slot without exactly one entry": _slots,
        "alert lost or repeated": _alerts,
        "alert beyond its cap": _caps,
        "wrong dead letter": _dead_letters,
    }
    return {name: list(check(evidence)) for name, check in checks.items()} | {"surprise": observed.surprises}


class Evidence:
    """The observations, indexed.

    No check of a lease can be made in the same instant as the send that it allows. So a runner that is frozen
    between the two sends that one request when it is continued, even if the run has gone on without it. Those
    are set apart as `late`: at most one for a run and a freeze, with the usual key, right after the thaw.
    """

    def __init__(self, observed):
        self.observed = observed
        self.runs = {run.id: run for run in observed.runs}
        self.ids = run_ids(observed)
        self.streaks = Streaks(observed, self.ids, self.runs)
        self.interruptions = [fault for fault in observed.faults if fault.interrupts]
        self.requests = defaultdict(list)
        self.late = {}
        for request in sorted(observed.requests, key=lambda request: request.began):
            if (thaw := self._thaw_before(request)) and (request.run, thaw) not in self.late:
                self.late[request.run, thaw] = request
            else:
                self.requests[request.run].append(request)

    def is_overtaken(self, request, earlier):
        """Whether its step was over when it arrived."""
        finished = self.observed.finished_steps.get((request.run, request.step), request.began)
        ended = (request.run in self.runs and self.runs[request.run].ended_at) or request.began
        return min(finished, ended) < request.began or any(one.step > request.step for one in earlier)

    def was_interrupted(self, since, until):
        return any(fault.began <= until and since <= fault.ended for fault in self.interruptions)

    def lanes(self):
        """By kind and key, in the order of acceptance: each run, and from when to when the sink saw it."""
        lanes = defaultdict(list)
        queued = [(one.kind, one.key, id) for one in self.observed.deliveries for id in self.ids[one.token]]
        scheduled = sorted((run.kind, run.slot, run.id) for run in self.observed.runs if run.slot)
        for kind, key, id in (*queued, *((kind, "", id) for kind, _, id in scheduled)):
            if KINDS[kind].limit and (seen := self.requests.get(id)):
                lanes[kind, key].append((id, seen[0].began, max(one.answered for one in seen)))
        return lanes

    def _thaw_before(self, request):
        for fault in self.interruptions:
            if fault.freezes and abs(request.began - fault.ended) <= _THAW_SECONDS:
                run = self.runs.get(request.run)
                held = run and run.accepted_at <= fault.began
                if held and self.is_overtaken(request, self.requests[request.run]):
                    return fault.ended
        return None


def _lost(evidence):
    for one in evidence.observed.deliveries:
        if one.acknowledged_at and not evidence.ids[one.token] & evidence.runs.keys():
            yield f"{one.token} was acknowledged and has no run"
    for id in evidence.requests.keys() - evidence.runs.keys():
        yield f"Run {id} called the sink and is not in the history"
    for run in evidence.observed.runs:
        if not run.ended_at:
            yield f"Run {run.id} of {run.kind} is still {run.status}"


def _second_runs(evidence):
    sent = {one.token for one in evidence.observed.deliveries}
    for token, ids in evidence.ids.items():
        if len(ids) > 1:
            yield f"{token} has the runs {sorted(ids)}"
    caused = Counter(id for token in sent for id in evidence.ids[token])
    rows = Counter(run.id for run in evidence.observed.runs if not run.slot)
    for id, count in rows.items():
        if (count, caused[id]) != (1, 1):
            yield f"Run {id} is in the history {count} times, for {caused[id]} deliveries"


def _wrong_outcomes(evidence):
    failing = {id for token, ids in evidence.ids.items() if token.endswith(FAILS) for id in ids}
    for run in evidence.observed.runs:
        if run.ended_at and not _ended_rightly(evidence, run, run.id in failing):
            yield f"Run {run.id} of {run.kind} ended {run.status}: {run.error}"


def _ended_rightly(evidence, run, refused_by_sink):
    kind, error = KINDS[run.kind], run.error or ""
    called = {request.step for request in evidence.requests.get(run.id, ())}
    if refused_by_sink:
        return run.status == "failed" and "500" in error
    if run.kind == "crash":
        return run.status == "failed" and "died while executing" in error
    if run.kind == "once" and run.status == "failed":
        return "Outcome unknown" in error and evidence.was_interrupted(run.accepted_at, run.ended_at)
    if run.kind == "schedule-skip" and run.status == "skipped":
        return not called
    recorded = all((run.id, step) in evidence.observed.finished_steps for step in range(len(kind.steps)))
    return run.status == "succeeded" and recorded and called == set(kind.calls)


def _repeats(evidence):
    by_step = defaultdict(list)
    for request in evidence.observed.requests:
        by_step[request.run, request.step].append(request)
    for (run, step), requests in by_step.items():
        if len({request.key for request in requests}) > 1:
            yield f"Step {step} of run {run} changed its idempotency key"
        if len(requests) > 1 and requests[0].kind == "once":
            yield f"The at_most_once step of run {run} was sent {len(requests)} times"
    for key, steps in Counter(requests[0].key for requests in by_step.values()).items():
        if steps > 1:
            yield f"{steps} steps share the idempotency key {key}"
    for run, requests in evidence.requests.items():
        for number, request in enumerate(requests):
            if evidence.is_overtaken(request, requests[:number]):
                yield f"Step {request.step} of run {run} was sent at {request.began:.3f}, after it was over"
        for first, again in pairwise(requests):
            in_flight = first.began - _CHECKPOINT_SECONDS, first.answered + _CHECKPOINT_SECONDS
            if first.step == again.step and not evidence.was_interrupted(*in_flight):
                yield f"Step {first.step} of run {run}, sent at {first.began:.3f}, was repeated with no fault"


def _model_calls(evidence):
    thaws = [fault.ended for fault in evidence.interruptions if fault.freezes]
    last = {}
    for token, turn, at in evidence.observed.model_calls:
        if any(abs(at - thaw) <= _THAW_SECONDS for thaw in thaws):
            continue
        earlier, then = last.get(token, (-1, at))
        in_flight = evidence.was_interrupted(then - _CHECKPOINT_SECONDS, then + _CHECKPOINT_SECONDS)
        if turn < earlier or (turn == earlier and not in_flight):
            yield f"Turn {turn} of {token} was asked at {at:.3f}, after turn {earlier}"
        last[token] = turn, at


def _records(evidence):
    observed = evidence.observed
    owed = {one.token for one in observed.deliveries if one.kind in WRITERS and evidence.ids[one.token]}
    entered = Counter(token for token, _ in observed.ledger)
    for token in owed | entered.keys():
        if entered[token] != (token in owed):
            yield f"{token} is in the ledger {entered[token]} times"
    yield from (f"{token} was counted {times} times" for token, times in observed.ledger if times != 1)


def _over_limit(evidence):
    for (kind, key), lane in evidence.lanes().items():
        edges = sorted(edge for id, began, ended in lane for edge in ((began, 1, id), (ended, 2, id)))
        live = set()
        for _, edge, id in edges:
            (live.add if edge == 1 else live.remove)(id)
            if edge == 1 and len(live) > KINDS[kind].limit:
                yield f"{kind} {key} had {sorted(live)} live at once"


def _out_of_order(evidence):
    """A run may start only once so many of those before it are over that a slot is left for it."""
    for (kind, key), lane in evidence.lanes().items():
        ends = []
        for id, began, ended in lane if not KINDS[kind].every else ():
            if len(ends) - bisect_right(ends, began) >= KINDS[kind].limit:
                yield f"Run {id} of {kind} {key} started before its turn"
            insort(ends, ended)


def _slots(evidence):
    entries = Counter((run.kind, run.slot) for run in evidence.observed.runs if run.slot)
    owed = {
        (name, at) for name, kind in KINDS.items() if kind.every for at in owed_slots(evidence.observed, name)
    }
    for kind, slot in sorted(owed | entries.keys()):
        if entries[kind, slot] != 1:
            yield f"{kind} has {entries[kind, slot]} entries for the slot at {slot}"


def _alerts(evidence):
    observed = evidence.observed
    turn, owed = evidence.streaks.turn, set(evidence.streaks.owed)
    inbox = Counter(turn(one) for one in _by(observed, "inbox"))
    failed = {run.id: run.kind for run in observed.runs if run.status == "failed"}
    asked = Counter(observed.asked_to_approve)
    for run in (run.id for run in observed.runs if run.kind == "approval" and asked[run.id] != 1):
        yield f"The approver was asked {asked[run]} times about run {run}"
    for alert in owed - inbox.keys():
        yield f"{alert} is not in the inbox"
    for one in _by(observed, "inbox"):
        # The order in which overlapping runs ended, and so where their streaks began, cannot be seen.
        plausible = one.automation != "flaky" and one.automation in failed.values()
        if one.kind != "dead_letters" and not plausible and turn(one) not in owed:
            yield f"{one} has no cause"
    for name in set(failed.values()) - {one.automation for one in _by(observed, "inbox")}:
        yield f"{name} failed with no alert"
    posted = Counter(told for told, _ in {(turn(one), one.id) for one in _by(observed, "webhook")})
    for alert in inbox.keys() | posted.keys():
        if posted[alert] != inbox[alert] or (inbox[alert] > 1 and alert[0] != "dead_letters"):
            yield f"{alert} is in the inbox {inbox[alert]} times, and was posted under {posted[alert]} ids"


def _caps(evidence):
    """A mail a day for each automation and for dead letters, and an alert an hour for dead letters."""
    observed = evidence.observed
    hours = (observed.ended - observed.began) / 3600
    mails = Counter(name for name, _ in {(one.automation, one.id) for one in _by(observed, "mail")})
    for name in mails.keys() | {one.automation for one in _by(observed, "inbox")}:
        if not 1 <= mails[name] <= 1 + hours // 24:
            yield f"{mails[name]} mails were sent about {name or 'dead letters'}"
    told = sum(one.kind == "dead_letters" for one in _by(observed, "inbox"))
    if not bool(observed.poison) <= told <= bool(observed.poison) + hours // 1:
        yield f"{told} alerts of dead letters, for {len(observed.poison)} poison records"


def _dead_letters(evidence):
    poison, dead = evidence.observed.poison, evidence.observed.dead_letters
    yield from (f"{value[:80]!r} is not among the dead letters" for value in poison - dead)
    yield from (f"{value[:80]!r} was dead-lettered, and is no poison" for value in dead - poison)


def _by(observed, channel):
    return [alert for alert in observed.alerts if alert.channel == channel]
