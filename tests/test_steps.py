import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import eventually, stays
from tests.harness.client import ok


def statuses(run):
    return [step["status"] for step in run["steps"]]


def event_name():
    return f"thing.{uuid.uuid4().hex[:8]}"


def raise_event(firelane, name, data=None, id=None):
    return ok(firelane.api.post("/events", json={"name": name, "id": id or uuid.uuid4().hex, "data": data}))


def test_a_post_that_fails_its_conditions_is_skipped_and_says_which(firelane):
    when = {"all": [{"field": "webhook.n", "greater_than": 9}, {"field": "webhook.status", "equals": "paid"}]}
    name = firelane.add([{"log": "ran"}], when=when)
    run = firelane.wait_run(firelane.fire(name, {"n": "10", "status": "open"}), "skipped")
    assert run["reason"] == "condition"
    assert 'webhook.status is "open"' in run["detail"]
    firelane.wait_run(firelane.fire(name, {"n": "10", "status": "paid"}), "succeeded")


def test_conditions_see_into_a_body_that_went_to_the_blob_store(firelane, sink):
    target = sink.target()
    steps = [{"http": {"url": target.url, "json": "{{webhook}}"}}]
    name = firelane.add(steps, when={"field": "webhook.go", "equals": True})
    payload = {"pad": "x" * 400_000, "go": True}
    firelane.wait_run(firelane.fire(name, payload), "succeeded")
    assert target.requests[0].json == payload


def test_the_first_failure_skips_the_rest(firelane, sink):
    good, bad, never = sink.target(), sink.target(status=500), sink.target()
    tail = [{"http": {"url": bad.url}}, {"http": {"url": never.url}}]

    after_a_read = firelane.add([{"http": {"url": good.url, "method": "GET"}}, *tail])
    after_a_write = firelane.add([{"http": {"url": good.url}}, *tail])

    assert statuses(firelane.wait_run(firelane.fire(after_a_read), "failed")) == [
        "succeeded",
        "failed",
        "skipped",
    ]
    firelane.wait_run(firelane.fire(after_a_write), "partly_failed")
    assert never.requests == []


def test_a_false_continue_if_ends_the_run_as_a_success(firelane, sink):
    target = sink.target()
    name = firelane.add(
        [{"continue_if": {"field": "webhook.n", "less_than": 5}}, {"http": {"url": target.url}}]
    )
    run = firelane.wait_run(firelane.fire(name, {"n": 7}), "succeeded")
    assert (statuses(run), target.requests) == (["succeeded", "skipped"], [])


def test_outputs_survive_a_wait(firelane, sink):
    first, second = sink.target(body=b'{"n": [1.10, 0.00000050, 1e3]}'), sink.target()
    name = firelane.add(
        [
            {"id": "a", "http": {"url": first.url}},
            {"wait": "1s"},
            {"http": {"url": second.url, "json": ["{{steps.a.json.n}}", "{{webhook.k}}"]}},
        ]
    )
    id = firelane.fire(name, {"k": "v"})
    firelane.wait_run(id, "waiting")
    firelane.wait_run(id, "succeeded")
    assert (len(first.requests), second.requests[0].body) == (1, b'[[1.10,0.00000050,1e3],"v"]')
    assert second.requests[0].began - first.requests[0].ended >= 1


def test_a_wait_runs_until_a_date_from_the_data(firelane):
    name = firelane.add([{"wait": {"until": "{{webhook.at}}"}}])
    soon = datetime.now(UTC) + timedelta(seconds=1)
    far = firelane.fire(name, {"at": "2999-01-01"})
    firelane.wait_run(firelane.fire(name, {"at": soon.isoformat()}), "succeeded")
    assert time.time() >= soon.timestamp()
    firelane.wait_run(firelane.fire(name, {"at": "2001-01-01"}), "succeeded")
    assert "01/02/2027" in firelane.wait_run(firelane.fire(name, {"at": "01/02/2027"}), "failed")["error"]
    firelane.wait_run(far, "waiting")


def test_a_loop_does_its_steps_for_each_item_and_resumes_where_it_waited(firelane, sink):
    target, after = sink.target(body=lambda request: request.body), sink.target()
    inner = [
        {"continue_if": {"field": "item.n", "not_equals": 2}},
        {"id": "one", "http": {"url": target.url, "json": "{{item.n}}"}},
        {"wait": "50ms"},
        {"http": {"url": after.url, "json": "{{steps.one.json}}"}},
    ]
    name = firelane.add(
        [
            {"id": "loop", "for_each": {"items": "{{webhook.rows}}", "steps": inner}},
            {"log": "{{steps.loop.count}}"},
        ]
    )
    run = firelane.wait_run(firelane.fire(name, {"rows": [{"n": n} for n in range(4)]}), "succeeded")

    assert [request.json for request in target.requests] == [0, 1, 3]
    assert [request.json for request in after.requests] == [0, 1, 3]
    assert len({request.headers["idempotency-key"] for request in target.requests + after.requests}) == 6
    assert run["steps"][-1]["log"] == ["4"]


def test_a_failure_in_a_loop_names_the_item(firelane, sink):
    target = sink.target(script=[200, 500])
    name = firelane.add([{"for_each": {"items": ["a", "b", "c"], "steps": [{"http": {"url": target.url}}]}}])
    run = firelane.wait_run(firelane.fire(name), "partly_failed")
    assert "item 2" in run["error"]
    assert len(target.requests) == 2


def test_a_loop_over_something_that_is_no_list_fails(firelane):
    name = firelane.add([{"for_each": {"items": "{{webhook.rows}}", "steps": [{"log": "{{item}}"}]}}])
    assert "needs a list" in firelane.wait_run(firelane.fire(name, {"rows": "abc"}), "failed")["error"]


def test_cancel_lets_the_current_step_finish(firelane, sink):
    slow, never = sink.target(hold=True), sink.target()
    id = firelane.fire(firelane.add([{"http": {"url": slow.url}}, {"http": {"url": never.url}}]))
    slow.wait()
    ok(firelane.api.post(f"/runs/{id}/cancel"))
    slow.hold = False
    run = firelane.wait_run(id, "cancelled")
    assert (statuses(run), run["error"], never.requests) == (["succeeded", "cancelled"], None, [])


def test_a_waiting_run_is_cancelled_at_once(firelane):
    id = firelane.fire(firelane.add([{"wait": "7d"}, {"log": "later"}]))
    firelane.wait_run(id, "waiting")
    ok(firelane.api.post(f"/runs/{id}/cancel"))
    assert statuses(firelane.wait_run(id, "cancelled"))[0] == "cancelled"


def test_the_run_timeout_counts_steps_and_retries_but_not_waits(firelane, sink):
    hanging = firelane.add([{"http": {"url": sink.target(delay=10).url}}], timeout="500ms")
    retrying = firelane.add(
        [{"http": {"url": sink.target(status=503).url}, "retry": {"backoff": "1h"}}], timeout="500ms"
    )
    waiting = firelane.add([{"wait": "1500ms"}, {"log": "done"}], timeout="1s")
    ids = [firelane.fire(name) for name in (hanging, retrying, waiting)]
    assert [firelane.wait_run(id)["status"] for id in ids] == ["timed_out", "timed_out", "succeeded"]


def test_an_email_step_sends_text_and_html(firelane, mail_sink):
    to = f"{uuid.uuid4().hex}@example.com"
    email = {
        "to": ["{{webhook.to}}"],
        "reply_to": "help@example.com",
        "subject": "For {{webhook.name}}",
        "text": "Hello {{webhook.name}}",
        "html": "<p>{{webhook.name}}</p>",
    }
    name = firelane.add([{"email": email}])
    run = firelane.wait_run(
        firelane.fire(name, {"to": to, "name": "<Åsa>\r\nBcc: x@example.com"}), "succeeded"
    )

    (message,) = mail_sink.to(to)
    assert (message["reply-to"], message["bcc"]) == ("help@example.com", None)
    assert message["subject"] == "For <Åsa> Bcc: x@example.com"
    assert "&lt;Åsa&gt;" in message.get_body(["html"]).get_content()
    assert message["message-id"] == run["steps"][0]["output"]["message_id"]
    for bad in ({}, {"to": "a@example.com, b@example.com"}, {"to": [to] * 11}):
        firelane.wait_run(firelane.fire(name, bad), "failed")


def test_an_event_fires_its_listeners_once_for_each_id(firelane):
    event = event_name()
    names = [
        firelane.add([{"log": "{{event.data.n}} {{event.id}}"}], {"event": {"name": event}}) for _ in range(2)
    ]
    for id, n in (("first", 1), ("first", 1), ("second", 2)):
        raise_event(firelane, event, {"n": n}, id)
    for name in names:
        runs = [firelane.wait_run(run["id"]) for run in firelane.wait_runs(name, 2)]
        assert sorted(run["steps"][0]["log"][0] for run in runs) == ["1 first", "2 second"]


def test_a_chain_of_automations_stops_after_three_levels(firelane):
    event = event_name()
    name = firelane.add([{"emit": {"event": event, "data": {}}}], {"event": {"name": event}})
    raise_event(firelane, event)
    runs = firelane.wait_runs(name, 4)
    assert [(run["status"], run["reason"]) for run in runs] == [("succeeded", None)] * 3 + [
        ("skipped", "loop_guard")
    ]


def test_an_event_stays_in_its_private_project(firelane):
    event, project = event_name(), f"team-{uuid.uuid4().hex[:8]}"
    outside = firelane.add([{"log": "heard"}], {"event": {"name": event}})
    automations = {
        f"{project}-source": {"trigger": {"webhook": {}}, "steps": [{"emit": {"event": event}}]},
        f"{project}-inside": {"trigger": {"event": {"name": event}}, "steps": [{"log": "heard"}]},
    }
    firelane.apply({"project": project, "automations": automations})
    firelane.fire(f"{project}-source")
    firelane.wait_runs(f"{project}-inside")
    assert firelane.runs(outside) == []


def awaiting(event, timeout="30s", **more):
    step = {"event": event, "match": {"order.id": "{{webhook.id}}"}, "timeout": timeout, **more}
    return {"id": "paid", "wait_for_event": step}


def test_a_run_waits_for_the_event_with_its_key(firelane):
    event = event_name()
    name = firelane.add([awaiting(event), {"log": "{{steps.paid.data.amount}}"}])
    seven, eight = firelane.fire(name, {"id": 7}), firelane.fire(name, {"id": 8})
    firelane.wait_run(seven, "waiting")
    raise_event(firelane, event, {"order": {"id": "7"}, "amount": 99})
    assert firelane.wait_run(seven, "succeeded")["steps"][1]["log"] == ["99"]
    firelane.wait_run(eight, "waiting")


def test_an_event_between_the_start_and_the_step_is_not_missed(firelane, sink):
    event, gate = event_name(), sink.target(hold=True)
    name = firelane.add([{"http": {"url": gate.url}}, awaiting(event), {"log": "{{steps.paid.data.n}}"}])
    witness = firelane.add([{"log": "heard"}], {"event": {"name": event}})
    raise_event(firelane, event, {"order": {"id": 1}, "n": "before the run"})
    id = firelane.fire(name, {"id": 1})
    gate.wait()
    raise_event(firelane, event, {"order": {"id": 1}, "n": "during the run"})
    firelane.wait_runs(witness, 2)
    gate.hold = False
    assert firelane.wait_run(id, "succeeded")["steps"][2]["log"] == ["during the run"]


def test_events_that_race_with_their_runs_all_arrive(firelane):
    event = event_name()
    name = firelane.add([awaiting(event)])
    for number in range(40):
        firelane.fire(name, {"id": number})
        raise_event(firelane, event, {"order": {"id": number}})
    assert {run["status"] for run in firelane.wait_runs(name, 40)} == {"succeeded"}


def test_one_event_answers_one_wait_of_a_run(firelane):
    event = event_name()
    id = firelane.fire(firelane.add([awaiting(event), {**awaiting(event), "id": "again"}]), {"id": 1})
    raise_event(firelane, event, {"order": {"id": 1}})
    eventually(lambda: statuses(ok(firelane.api.get(f"/runs/{id}"))) == ["succeeded", "waiting"])
    stays(lambda: ok(firelane.api.get(f"/runs/{id}"))["status"] != "succeeded", 0.5)
    raise_event(firelane, event, {"order": {"id": 1}})
    firelane.wait_run(id, "succeeded")


def test_a_wait_for_an_event_times_out(firelane):
    failing = firelane.add([awaiting(event_name(), "300ms")])
    going_on = firelane.add(
        [awaiting(event_name(), "300ms", on_timeout="continue"), {"log": "{{steps.paid.timed_out}}"}]
    )
    assert "within 300ms" in firelane.wait_run(firelane.fire(failing, {"id": 1}), "failed")["error"]
    assert firelane.wait_run(firelane.fire(going_on, {"id": 1}), "succeeded")["steps"][1]["log"] == ["true"]


def test_a_python_step_calls_an_installed_function(firelane):
    def call(function, **arguments):
        name = firelane.add([{"python": {"function": function, "with": arguments}}])
        return firelane.wait_run(firelane.fire(name, {"n": 20}))

    for function in ("add", "add-later"):
        (step,) = call(function, a="{{webhook.n}}", b=22)["steps"]
        assert step["output"]["sum"] == 42
    assert step["log"] == ["Attempt 1"]
    assert "ZeroDivisionError" in call("divide", a=1, b=0)["error"]
    assert "cannot be stored as JSON" in call("no-number")["error"]
    assert "StopIteration" in call("first-of", items=[])["error"]
    assert "CancelledError" in call("give-up")["error"]
    assert "installed: add, add-later, crash, divide" in call("os.system")["error"]


def test_a_secret_reaches_no_event_by_way_of_an_item(firelane):
    event, token = event_name(), "{{secrets." + firelane.add_secret("kept-to-itself") + "}}"
    listener = firelane.add([{"log": "{{event.data}}"}], {"event": {"name": event}})
    emit = {"emit": {"event": event, "data": "{{item}}"}}
    firelane.fire(firelane.add([{"for_each": {"items": [token], "steps": [emit]}}]))
    assert firelane.wait_runs(listener)[0]["steps"][0]["log"] == ["[secret]"]


def test_events_keep_their_order_into_a_queue(firelane, sink):
    event, target = event_name(), sink.target()
    steps = [{"http": {"url": target.url, "json": "{{event.data}}"}}]
    firelane.add(steps, {"event": {"name": event}}, concurrency={"overlap": "queue"})
    for number in range(30):
        raise_event(firelane, event, number)
    assert [request.json for request in target.wait(30)] == list(range(30))


def test_an_option_that_a_step_would_ignore_is_refused(firelane):
    loop = {"for_each": {"items": [1], "steps": [{"log": "x"}]}, "at_most_once": True}
    answer = firelane.api.post("/apply", json={"workflows": {"guarded-loop": {"steps": [loop]}}})
    assert (answer.status_code, "does nothing beside for_each" in answer.text) == (422, True)


@pytest.mark.only("kafka", because="The embedded runner cannot be stopped alone")
def test_an_event_that_came_in_time_counts_although_no_runner_heard_it_in_time(firelane):
    event = event_name()
    id = firelane.fire(firelane.add([awaiting(event, "4s")]), {"id": 1})
    deadline = datetime.fromisoformat(firelane.wait_run(id, "waiting")["wake_at"]).timestamp()
    firelane.kill("runner")
    raise_event(firelane, event, {"order": {"id": 1}})
    assert time.time() < deadline
    eventually(lambda: time.time() > deadline)
    firelane.start("runner")
    firelane.wait_run(id, "succeeded", timeout=40)
