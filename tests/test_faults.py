"""Short seeded rounds of the fault suite, and proof that its checker can fail."""

import copy
import math
from collections import Counter
from random import Random

import pytest

from tests.faults import plan, report
from tests.faults.checker import Evidence, violations
from tests.faults.observations import Alert, Fault, Observed
from tests.faults.recovery import MOST_SECONDS, recoveries
from tests.faults.rounds import Round
from tests.faults.stage import Stage


def broken(observed):
    return {name: found[:3] for name, found in violations(observed).items() if found}


def assert_held(observed, waves):
    assert broken(observed) == {}
    assert [fault.kind for fault in observed.faults] == [name for wave in waves for name in wave]
    assert all(seconds < math.inf for seconds, _ in recoveries(observed, observed.faults))


def test_a_short_round_on_kafka_breaks_no_guarantee(tmp_path):
    waves = [
        ["commit reported as failed"],
        ["kill -9 ingest-webhook", "Redis flushed", "poison record"],
        ["kill -9 runner"],
        ["Kafka connections cut"],
    ]
    with Stage(tmp_path, seed=1, brokers=1) as stage:
        stage.open()
        playing = Round(stage, plan.ON_KAFKA, seed=1)
        playing.play(waves, fires=800)
        assert_held(playing.observe(), waves)


EMBEDDED_WAVES = [["kill -9"], ["full disk"]]


@pytest.fixture(scope="module")
def embedded_round(tmp_path_factory):
    """What was observed, and what was observed once an acknowledged run had been deleted."""
    with Stage(tmp_path_factory.mktemp("faults"), seed=1, brokers=0) as stage:
        stage.open()
        playing = Round(stage, plan.EMBEDDED, seed=1)
        playing.play(EMBEDDED_WAVES, fires=400)
        intact = playing.observe()
        stage.firelane.sql("DELETE FROM runs WHERE id = :id", id=first(intact.runs, "plain").id)
        return intact, playing.observe()


@pytest.fixture
def observed(embedded_round):
    return Observed(**{name: copy.copy(value) for name, value in vars(embedded_round[0]).items()})


def first(items, kind):
    return next(item for item in items if item.kind == kind)


def test_a_short_embedded_round_breaks_no_guarantee(observed):
    assert_held(observed, EMBEDDED_WAVES)
    assert "| full disk | 1 |" in report.markdown(report.summary(observed))


def test_a_run_deleted_from_the_database_is_reported_lost(embedded_round):
    intact, damaged = embedded_round
    gone = first(intact.runs, "plain").id
    token = next(one.token for one in intact.deliveries if gone in one.run_ids)
    assert f"{token} was acknowledged and has no run" in violations(damaged)["lost"]


def swap_a_run_for_a_stranger(observed):
    """The total stays the same."""
    observed.runs.remove(run := first(observed.runs, "mail"))
    observed.runs.append(run._replace(id="stranger"))


def leave_a_run_waiting(observed):
    observed.runs.remove(run := first(observed.runs, "waits"))
    observed.runs.append(run._replace(status="waiting", ended_at=None))


def run_a_mail_twice(observed):
    observed.runs.append(first(observed.runs, "mail")._replace(id="again"))
    observed.requests.append(first(observed.requests, "mail")._replace(run="again", key="again"))


def skip_a_step(observed):
    run = first(observed.runs, "steps").id
    observed.requests = [one for one in observed.requests if (one.run, one.step) != (run, 1)]


def repeat(observed, kind, after=0.0, faults=("crash",), **changes):
    request = first(observed.requests, kind)
    observed.requests.append(again := request._replace(began=request.began + after, **changes))
    observed.faults = [Fault(name, request.began, again.began, True, name == "freeze") for name in faults]
    return again


def repeat_with_no_fault(observed):
    repeat(observed, "plain", faults=())


def repeat_with_another_key(observed):
    repeat(observed, "plain", key="another")


def repeat_at_most_once(observed):
    repeat(observed, "once")


def repeat_after_the_checkpoint(observed):
    again = repeat(observed, "steps", after=0.000_01)
    observed.finished_steps[again.run, 0] = again.began - 0.000_005


def repeat_after_the_next_step(observed):
    again = repeat(observed, "steps", after=100)
    observed.finished_steps[again.run, 0] = math.inf
    observed.runs = [run._replace(ended_at=math.inf) if run.id == again.run else run for run in observed.runs]


def send_late_twice(observed):
    observed.requests.append(repeat(observed, "steps", after=100, faults=["freeze"]))


def overlap_in_a_lane(observed):
    observed.requests.remove(request := first(observed.requests, "queue-1"))
    observed.requests.append(request._replace(answered=observed.ended))


def overtake_in_a_lane(observed):
    observed.deliveries.remove(delivery := first(observed.deliveries, "queue-1"))
    observed.deliveries.append(delivery)


def drop_a_slot(observed):
    observed.runs.remove(max((run for run in observed.runs if run.slot), key=lambda run: run.slot))


def double_a_slot(observed):
    observed.runs.append(first(observed.runs, "schedule")._replace(id="again"))


def drop_an_alert(observed):
    run = first((alert for alert in observed.alerts if alert.automation == "flaky"), "run_recovered").run
    observed.alerts = [alert for alert in observed.alerts if alert.run != run]


def leave_an_alert_unposted(observed):
    posted = next(alert for alert in observed.alerts if alert.channel == "webhook")
    observed.alerts = [alert for alert in observed.alerts if alert.id != posted.id]


def post_an_alert_under_a_new_id(observed):
    observed.alerts.append(first(observed.alerts, "run_failed")._replace(id="again"))


def mail_twice_in_a_day(observed):
    observed.alerts.append(Alert("mail", "<again@example.com>", "", "flaky", None, 0))


def dead_letter_a_good_record(observed):
    observed.dead_letters.add(b"{}")


def enter_a_record_twice(observed):
    observed.ledger.append(observed.ledger[0])


def increase_twice(observed):
    observed.ledger[0] = observed.ledger[0][0], 2


def ask_a_finished_turn_again(observed):
    observed.model_calls.append(observed.model_calls[0])


def ask_an_approver_twice(observed):
    observed.asked_to_approve.append(observed.asked_to_approve[0])


DOCTORINGS = {
    enter_a_record_twice: "wrong record",
    increase_twice: "wrong record",
    ask_a_finished_turn_again: "model call repeated",
    ask_an_approver_twice: "alert lost or repeated",
    swap_a_run_for_a_stranger: "lost",
    leave_a_run_waiting: "lost",
    run_a_mail_twice: "second run",
    skip_a_step: "wrong outcome",
    repeat_with_no_fault: "step repeated",
    repeat_with_another_key: "step repeated",
    repeat_at_most_once: "step repeated",
    repeat_after_the_checkpoint: "step repeated",
    repeat_after_the_next_step: "step repeated",
    send_late_twice: "step repeated",
    overlap_in_a_lane: "limit exceeded",
    overtake_in_a_lane: "out of order",
    drop_a_slot: "slot without exactly one entry",
    double_a_slot: "slot without exactly one entry",
    drop_an_alert: "alert lost or repeated",
    leave_an_alert_unposted: "alert lost or repeated",
    post_an_alert_under_a_new_id: "alert lost or repeated",
    mail_twice_in_a_day: "alert beyond its cap",
    dead_letter_a_good_record: "wrong dead letter",
}


@pytest.mark.parametrize("doctor", DOCTORINGS, ids=lambda doctor: doctor.__name__)
def test_the_checker_finds_a_broken_guarantee(observed, doctor):
    # Without the repeats that the real faults excused, only the doctoring can be at fault.
    observed.requests = list({(one.run, one.step): one for one in observed.requests}.values())
    assert broken(observed) == {}
    doctor(observed)
    assert DOCTORINGS[doctor] in broken(observed)


def test_one_late_request_of_a_frozen_runner_is_counted_and_allowed(observed):
    real = observed.faults
    late = repeat(observed, "steps", after=100, faults=["freeze"])
    observed.faults += real
    assert broken(observed) == {}
    assert list(Evidence(observed).late.values()) == [late]


def test_one_run_that_resumes_late_makes_the_recovery_slow(observed):
    observed.runs.remove(run := first(observed.runs, "steps"))
    observed.runs.append(run._replace(ended_at=observed.faults[0].ended + 1000))
    assert (
        "1000.0 s for earlier steps"
        in report.summary(observed)["violations"][f"recovery over {MOST_SECONDS} s"][0]
    )


def test_a_seed_fixes_a_plan_in_which_every_fault_comes_several_times():
    waves = plan.waves(plan.ON_KAFKA, 200, Random(7))
    assert waves == plan.waves(plan.ON_KAFKA, 200, Random(7)) != plan.waves(plan.ON_KAFKA, 200, Random(8))
    counts = Counter(name for wave in waves for name in wave)
    assert counts.total() == 200
    assert all(counts[name] >= 3 for name in plan.ON_KAFKA)
