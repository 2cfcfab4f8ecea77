import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from firelane_contracts.moments import instant, rfc3339
from tests.api_calls import HOLD, LOG, fresh, get, problem
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import admin_session
from tests.on_call_tools import answered, call, caught_up, ended, passed_over, replayed, said


def fire_many(firelane, name, numbers):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda n: firelane.fire(name, {"n": n}, key=f"key-{n}"), numbers))


def failing(firelane, sink, count, **automation):
    target = sink.target(status=500)
    name = firelane.add([call(target)], **automation)
    ids = fire_many(firelane, name, range(count))
    firelane.wait_runs(name, count, status="failed", timeout=60)
    target.requests.clear()
    return name, target, ids


def numbers(target):
    return sorted(request.json["n"] for request in target.requests)


def test_one_command_after_an_outage_reruns_exactly_the_failed_runs(firelane, sink):
    name, target, failed = failing(firelane, sink, 600)
    target.status = 200
    fire_many(firelane, name, range(1000, 1020))
    firelane.wait_runs(name, 620)
    target.requests.clear()

    assert "--yes" in said(firelane, "replay", "-a", name, status=1, stdin=subprocess.DEVNULL)
    assert answered(firelane, "replay", "-a", name, "--yes")["count"] == 600
    reruns = [run for run in firelane.wait_runs(name, 1220, timeout=60) if run["rerun_of"]]
    assert sorted(run["rerun_of"] for run in reruns) == sorted(failed)
    assert {run["status"] for run in reruns} == {"succeeded"}

    again = replayed(firelane, automation=name, status="failed")
    assert (again["count"], passed_over(again)) == (0, {"already_rerun": 600})
    assert numbers(target) == list(range(600))


def test_since_takes_a_run_that_began_before_the_outage_and_failed_in_it(firelane, sink):
    target = sink.target(status=500)
    name = firelane.add([{"wait": "1s"}, call(target)])
    firelane.wait_run(firelane.fire(name, {"n": 1}), "failed")
    run = firelane.wait_run(firelane.fire(name, {"n": 2}), "failed")
    target.status = 200
    assert replayed(firelane, automation=name, since=rfc3339(instant(run["recorded_at"]) + 0.5))["count"] == 1
    assert [request.json["n"] for request in target.wait(3)] == [1, 2, 2]


def test_requests_made_at_once_rerun_each_delivery_once(firelane, sink):
    name, target, _ = failing(firelane, sink, 20)
    target.status = 200
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: replayed(firelane, automation=name), range(3)))
    firelane.wait_runs(name, 40)
    caught_up(firelane)
    assert numbers(target) == list(range(20))


def test_a_failed_rerun_is_rerun_until_one_succeeds_and_then_only_by_force(firelane, sink):
    name, target, _ = failing(firelane, sink, 3)
    target.script = [200]
    window = replayed(firelane, automation=name)["until"]
    firelane.wait_runs(name, 6)
    assert replayed(firelane, automation=name, dry_run=True)["count"] == 2
    target.status = 200
    second = replayed(firelane, automation=name, until=window)
    assert (second["count"], passed_over(second)) == (2, {"already_rerun": 1})
    firelane.wait_runs(name, 8)
    assert passed_over(replayed(firelane, automation=name)) == {"already_rerun": 3}

    target.status = 500
    assert replayed(firelane, automation=name, force=True)["count"] == 3
    firelane.wait_runs(name, 11)
    assert replayed(firelane, automation=name)["count"] == 0


def test_a_rerun_takes_the_current_definition_and_keeps_the_steps_that_had_an_effect(firelane, sink):
    first, broken, fixed = sink.target(), sink.target(status=500), sink.target()
    name = firelane.add([call(first), call(broken)])
    original = firelane.wait_run(firelane.fire(name, {"n": 7}), "partly_failed")["id"]

    def edit(**more):
        steps = [call(first), call(fixed)]
        firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": steps, **more}}})

    # An attempt that never started must not make the next forget the first one's steps.
    edit(when={"all": [{"field": "webhook.n", "equals": 8}]})
    firelane.wait_run(ok(firelane.api.post(f"/runs/{original}/rerun"))["run_id"], "skipped")
    edit()
    run = answered(firelane, "rerun", original, "--wait")
    assert (run["rerun_of"], run["version"], run["started_by"]) == (original, 3, "admin")
    assert (numbers(first), numbers(fixed)) == ([7], [7])
    assert [step.get("kept") for step in run["steps"]] == [True, None]
    assert said(firelane, "runs", run["id"]).count("kept from the earlier run") == 1
    assert admin_session(firelane).pages.get(f"/runs/{run['id']}").text.count("Kept from the earlier") == 1
    assert problem(firelane.api.post(f"/runs/{original}/rerun"), 409)["run_id"] == run["id"]
    assert "Pass --force" in said(firelane, "rerun", original, status=1)


def test_effects_are_repeated_only_on_request_even_after_a_stop_or_an_edit(firelane, sink):
    paid, added = sink.target(), sink.target()
    name = firelane.add([call(paid), *HOLD])

    def stopped(id):
        firelane.wait_run(id, "waiting")
        ok(firelane.api.post(f"/runs/{id}/cancel"))
        return firelane.wait_run(id, "cancelled")["id"]

    original = stopped(firelane.fire(name, {"n": 1}))
    assert replayed(firelane, automation=name, status="cancelled")["count"] == 1
    stopped(eventually(lambda: firelane.runs(name)[1:])[0]["id"])
    assert numbers(paid) == [1]

    # By its place alone, the new step would pass for the one that was done, which would then run again.
    steps = [call(added), call(paid)]
    firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": steps}}})
    assert passed_over(replayed(firelane, automation=name, status="cancelled")) == {"steps_changed": 1}
    assert "--from-start" in said(firelane, "rerun", original, status=1)
    answered(firelane, "rerun", original, "--from-start", "--wait")
    assert (numbers(added), numbers(paid)) == ([1], [1, 1])


def test_an_effect_in_the_first_item_of_a_loop_is_not_repeated(firelane, sink):
    paid, booked = sink.target(), sink.target(status=500)

    def in_loops(*steps):
        inner = {"for_each": {"items": "{{item}}", "steps": steps}}
        return firelane.add([{"for_each": {"items": "{{webhook.orders}}", "steps": [inner]}}])

    failed = firelane.fire(in_loops(call(paid), call(booked)), {"n": 1, "orders": [["a"]]})
    firelane.wait_run(failed, "partly_failed")
    booked.status = 200
    answered(firelane, "rerun", failed, "--wait")

    stopped = firelane.fire(in_loops(call(paid), *HOLD), {"n": 2, "orders": [["a"]]})
    firelane.wait_run(stopped, "waiting")
    ok(firelane.api.post(f"/runs/{stopped}/cancel"))
    firelane.wait_run(stopped, "cancelled")
    firelane.wait_run(ok(firelane.api.post(f"/runs/{stopped}/rerun"))["run_id"], "waiting")
    assert (numbers(paid), numbers(booked)) == ([1, 2], [1, 1])


def test_an_unanswered_request_that_is_at_most_once_is_not_sent_again_by_default(firelane, sink):
    target = sink.target(hold=True)
    impatient = firelane.add([call(target, timeout="500ms") | {"at_most_once": True}])
    out_of_time = firelane.add([call(target) | {"at_most_once": True}], timeout="1s")
    for name, status in ((impatient, "failed"), (out_of_time, "timed_out")):
        run = firelane.wait_run(firelane.fire(name, {"n": 1}), status)
        assert problem(firelane.api.post(f"/runs/{run['id']}/rerun"), 409)["reason"] == "outcome_unknown"
    target.hold = False


def test_a_run_that_was_cancelled_after_an_unconfirmed_mail_is_not_rerun_by_default(firelane):
    letter = {"to": "unconfirmed@example.com", "subject": "Once", "text": "{{webhook.text}}"}
    mail = {"email": letter, "timeout": "1ms", "retry": {"on": "any_failure", "backoff": "5m"}}
    too_long_for_that = {"text": "Hello\n" * 30_000}
    for steps in ([mail], [{"for_each": {"items": [1], "steps": [mail]}}]):
        id = firelane.wait_run(firelane.fire(firelane.add(steps), too_long_for_that), "waiting")["id"]
        ok(firelane.api.post(f"/runs/{id}/cancel"))
        assert problem(firelane.api.post(f"/runs/{id}/rerun"), 409)["reason"] == "outcome_unknown"


def test_skipped_deliveries_can_be_rerun_and_forged_ones_never(firelane, sink):
    target = sink.target()
    name = firelane.add([call(target)], concurrency={"overlap": "queue", "key": "all"})
    firelane.act(name, "pause")
    for n in range(5):
        firelane.wait_run(firelane.fire(name, {"n": n}), "skipped")
    assert firelane.post(name, {"n": 99}, headers={"x-webhook-signature": "0" * 64}).status_code == 401
    (forged,) = firelane.wait_runs(name, status="refused")
    firelane.act(name, "resume")

    job = replayed(firelane, automation=name, status=["skipped", "refused"], force=True)
    assert (job["count"], passed_over(job)) == (5, {"refused": 1})
    assert [request.json["n"] for request in target.wait(5)] == list(range(5))
    problem(firelane.api.post(f"/runs/{forged['id']}/rerun", json={"force": True}), 409)


def test_a_rate_limited_delivery_can_be_rerun(firelane, sink):
    target = sink.target()
    name = firelane.add([call(target)], {"webhook": {"rate_limit": {"limit": 1, "period": "1h"}}})
    assert [firelane.post(name, {"n": n}).status_code for n in (1, 2)] == [200, 429]
    firelane.wait_runs(name, 2)
    assert replayed(firelane, automation=name, status="refused")["count"] == 1
    assert [request.json["n"] for request in target.wait(2)] == [1, 2]


def test_a_rate_limited_delivery_runs_once_between_its_rerun_and_its_senders_retry(firelane, sink):
    target, rate = sink.target(), {"limit": 1, "period": "1h"}
    name = firelane.add([call(target)], {"webhook": {"rate_limit": rate}})
    assert [firelane.post(name, {"n": n}, key=str(n)).status_code for n in (1, 2, 3)] == [200, 429, 429]
    firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": [call(target)]}}})
    eventually(lambda: firelane.post(name, {"n": 2}, key="2").is_success)
    firelane.wait_runs(name, 2, status="succeeded")

    assert passed_over(replayed(firelane, automation=name, status="refused")) == {"retried": 1}
    target.wait(3)
    firelane.wait_run(firelane.fire(name, {"n": 3}, key="3"))
    assert sorted(request.json["n"] for request in target.requests) == [1, 2, 3]


def test_live_runs_and_archived_automations_are_not_rerun(firelane, sink):
    live = firelane.wait_run(firelane.fire(firelane.add(HOLD)), "waiting")
    assert "still waiting" in problem(firelane.api.post(f"/runs/{live['id']}/rerun"), 409)["detail"]
    name, _, _ = failing(firelane, sink, 1)
    firelane.act(name, "archive")
    assert passed_over(replayed(firelane, automation=name)) == {"archived": 1}


def test_a_replay_goes_on_after_its_api_is_killed(firelane, sink):
    name, target, _ = failing(firelane, sink, 30)
    target.status = 200
    job = ok(firelane.api.post("/replays", json={"mode": "rerun", "automation": name, "rate": 8}))
    target.wait(2)
    firelane.kill("api")
    assert firelane.sql("SELECT status FROM replays WHERE id = :id", id=job["id"]) == [("running",)]
    firelane.sql("UPDATE replays SET held_until = 0")
    firelane.start()
    assert ended(firelane, job["id"])["status"] == "done"
    firelane.wait_runs(name, 30, status="succeeded")
    assert len(firelane.runs(name)) == 60


def test_ctrl_c_cancels_a_replay(firelane, sink):
    name, target, _ = failing(firelane, sink, 60)
    env = firelane.env | {"FIRELANE_URL": firelane.url, "FIRELANE_TOKEN": firelane.token}
    command = [*firelane.command, "replay", "-a", name, "--rate", "1", "--yes"]
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, **listen) as process:
        target.wait(2, timeout=60)
        process.send_signal(signal.SIGINT)
        assert "is cancelled" in process.communicate(timeout=30)[0]
    job = get(firelane, "/replays")["items"][0]
    assert (process.returncode, job["status"]) == (130, "cancelled") and job["count"] < 60


def test_redelivery_fills_only_gaps_and_never_copies_its_copies(firelane, sink):
    target = sink.target()
    name = firelane.add([call(target)])
    ids = fire_many(firelane, name, range(6))
    firelane.wait_runs(name, 6)
    caught_up(firelane)
    target.requests.clear()
    firelane.sql("DELETE FROM runs WHERE id IN (:a, :b)", a=ids[1], b=ids[4])

    counted = replayed(firelane, mode="redeliver", automation=name, dry_run=True)
    assert (counted["without_run"], passed_over(counted)) == (2, {"has_run": 4})
    records = get(firelane, "/topics/fires/events", automation=name)["items"]
    (one,) = [record for record in records if record["event"].get("id") == ids[4]]
    span = f"{one['partition']}:{one['offset']}"
    assert answered(firelane, "replay", "--mode", "redeliver", "--offsets", span, "--yes")["count"] == 1
    firelane.wait_runs(name, 5)
    assert replayed(firelane, mode="redeliver", automation=name)["count"] == 1
    firelane.wait_runs(name, 6)
    assert passed_over(replayed(firelane, mode="redeliver", automation=name)) == {"has_run": 6}
    assert numbers(target) == [1, 4]


def test_redelivery_by_status_selects_the_records_of_such_runs_and_runs_none_again(firelane, sink):
    name, target, _ = failing(firelane, sink, 1)
    target.status = 200
    firelane.wait_run(firelane.fire(name, {"n": 9}), "succeeded")
    caught_up(firelane)
    request = {"mode": "redeliver", "automation": name, "status": "failed"}
    job = replayed(firelane, **request)
    assert (job["count"], passed_over(job)) == (0, {"has_run": 1})
    assert replayed(firelane, **request, topic="runs")["count"] == 1
    assert replayed(firelane, **request | {"status": "cancelled"}, topic="runs")["count"] == 0
    assert numbers(target) == [9]


def test_redelivering_events_and_outcomes_adds_no_run_and_no_alert(firelane, sink):
    event = fresh("event")
    name = firelane.add([call(sink.target(status=500), json={})], {"event": {"name": event}})
    ok(firelane.api.post("/events", json={"name": event, "id": "1"}))

    def alerts():
        return firelane.sql("SELECT kind FROM notifications WHERE automation = :name", name=name)

    eventually(alerts)
    for topic in ("events", "runs") * 2:
        assert replayed(firelane, mode="redeliver", topic=topic, automation=name)["count"] == 1
    caught_up(firelane)
    assert (len(firelane.runs(name)), len(alerts())) == (1, 1)


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"mode": "rerun", "status": "running"},
        {"mode": "rerun", "offsets": [{"first": 1}]},
        {"mode": "rerun", "since": "2027-01-02", "until": "2027-01-01"},
        {"mode": "rerun", "rate": 0},
        {"mode": "redeliver", "force": True},
        {"mode": "redeliver", "topic": "definitions"},
    ],
)
def test_a_senseless_replay_is_refused(firelane, request_):
    problem(firelane.api.post("/replays", json={"automation": firelane.add(LOG), **request_}), 422)


@pytest.mark.only("kafka", because="Only there can two APIs run")
def test_one_of_two_apis_takes_a_replay_and_the_other_takes_over(deploy, sink):
    unneeded = dict.fromkeys(("ingest-email", "scheduler", "notifier"), 0)
    firelane = deploy({"api": 2, **unneeded}, {"FIRELANE_LEASE_SECONDS": "3"})
    name, target, _ = failing(firelane, sink, 30)
    target.status = 200
    firelane.signal(signal.SIGSTOP, "api", 1)
    job = ok(firelane.api.post("/replays", json={"mode": "rerun", "automation": name, "rate": 8}))
    target.wait(2)
    firelane.signal(signal.SIGCONT, "api", 1)
    target.wait(10)
    assert firelane.sql("SELECT epoch, status FROM replays") == [(1, "running")]
    firelane.kill("api", 0)
    target.wait(30)
    firelane.start()
    assert ended(firelane, job["id"])["status"] == "done"
    assert numbers(target) == list(range(30))
