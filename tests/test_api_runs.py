"""Starting runs by hand, raising events, and reading the history."""

import smtplib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from firelane_contracts.moments import rfc3339
from firelane_testing.waiting import eventually
from tests.api_calls import HOLD, LOG, fresh, get, problem
from tests.harness.client import ok

ODD = rb'{"long":123456789012345678901234567890,"exact":0.10,"odd":"\u0000\ud800"}'


@pytest.fixture
def pressing(firelane):
    """All tests are one caller, who would soon run out of presses."""
    before = get(firelane, "/settings")["run_now_per_minute"]
    ok(firelane.api.patch("/settings", json={"run_now_per_minute": 1000}))
    yield firelane
    ok(firelane.api.patch("/settings", json={"run_now_per_minute": before}))


def press(firelane, name, **body):
    return firelane.api.post(f"/automations/{name}/run", json=body)


def test_of_simultaneous_presses_one_starts_and_the_rest_name_it(pressing):
    name = pressing.add(HOLD, activate=False)
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: press(pressing, name), range(6)))
    assert sorted(response.status_code for response in responses) == [200] + [409] * 5
    (run,) = pressing.runs(name)
    assert {response.json()["run_id"] for response in responses} == {run["id"]}
    assert run["started_by"] == "admin"
    pressing.wait_run(run["id"], "waiting")
    assert ok(pressing.api.post(f"/runs/{run['id']}/cancel"))["status"] == "cancelled"
    ok(press(pressing, name))
    pressing.act(name, "archive")
    assert "archived" in problem(press(pressing, name), 409)["detail"]


def test_presses_past_the_rule_are_told_when_to_return(pressing):
    name = pressing.add(HOLD)
    ok(press(pressing, name))
    ok(pressing.api.patch("/settings", json={"run_now_per_minute": 1}))
    response = press(pressing, name)
    problem(response, 429)
    assert 1 <= int(response.headers["retry-after"]) <= 61


def test_a_press_carries_its_payload_and_inputs_faithfully(pressing, sink):
    target = sink.target()
    name = pressing.add([{"http": {"url": target.url, "json": ["{{request.json}}", "{{inputs.a}}"]}}])
    ok(
        pressing.api.post(
            f"/automations/{name}/run", content=b'{"payload": %s, "inputs": {"a": %s}}' % (ODD, ODD)
        )
    )
    assert target.wait()[0].body == b"[%s,%s]" % (ODD, ODD)


def test_an_early_run_consumes_a_one_shot_and_a_drafts_does_not(pressing):
    at = rfc3339(int(time.time()) + 3600)
    name = pressing.add(LOG, {"schedule": {"at": at}}, activate=False)
    assert pressing.wait_run(pressing.act(name, "run")["run_id"])["slot"] is None
    pressing.act(name, "activate")
    assert pressing.wait_run(pressing.act(name, "run")["run_id"], "succeeded")["slot"] == at
    assert pressing.automation(name)["status"] == "completed"
    problem(press(pressing, name), 409)
    assert "early run" in problem(pressing.api.post(f"/automations/{name}/activate"), 409)["detail"]


def test_a_workflow_checks_its_inputs_and_records_no_overlap(firelane):
    name = fresh()
    workflow = {
        "inputs": {"n": "number"},
        "concurrency": {"overlap": "skip", "key": "{{inputs.n}}"},
        "steps": HOLD,
    }
    firelane.apply({"workflows": {name: workflow}})

    def start(n):
        return firelane.api.post(f"/workflows/{name}/run", json={"inputs": {"n": n}})

    assert problem(start("one"), 422)["errors"][0]["path"] == ["inputs", "n"]
    ids = [ok(start(n))["run_id"] for n in (1, 2)]
    assert problem(start(1), 409)["run_id"] == ids[0]
    runs = firelane.runs(workflow=name)
    assert [(run["id"], run["trigger"], run["automation"], run["workflow"]) for run in runs] == [
        (id, "manual", None, name) for id in ids
    ]


def test_a_test_delivery_reaches_a_draft_and_meets_its_conditions(firelane):
    name = firelane.add(LOG, activate=False, when=[{"field": "webhook.a", "equals": "yes"}])

    def send(**request):
        return firelane.api.post(f"/automations/{name}/send", **request)

    for request in ({"content": b'\xef\xbb\xbf{"a": "yes"}'}, {"data": {"a": "yes"}}):
        assert firelane.wait_run(ok(send(**request))["run_id"], "succeeded")["started_by"] == "admin"
    assert firelane.wait_run(ok(send(json={"a": "no"}))["run_id"])["reason"] == "condition"
    problem(send(content=b"{broken"), 422)


def test_a_backfill_runs_each_past_slot_once(firelane):
    name = firelane.add(LOG, {"schedule": {"cron": "0 9 * * *"}})
    days = [f"2024-01-0{day}T09:00:00Z" for day in range(1, 6)]
    assert firelane.act(name, "backfill", since=days[0], until=days[4], dry_run=True)["slots"] == 5
    firelane.act(name, "backfill", since=days[1], until=days[2])
    assert [run["slot"] for run in firelane.wait_runs(name, 2)] == days[1:3]
    again = firelane.act(name, "backfill", since=days[0], until=days[4])
    assert (again["slots"], again["already_run"]) == (5, 2)
    runs = firelane.wait_runs(name, 5)
    assert sorted((run["slot"], run["status"]) for run in runs) == [(day, "succeeded") for day in days]
    for since in ("1970-01-01", "2999-01-01"):
        problem(firelane.api.post(f"/automations/{name}/backfill", json={"since": since}), 422)


def test_an_event_names_its_runs_and_a_repeat_adds_none(firelane, sink):
    event, target = fresh(), sink.target()
    name = firelane.add([{"http": {"url": target.url, "json": "{{event.data}}"}}], {"event": {"name": event}})
    body = b'{"name": "%s", "id": 7, "data": %s}' % (event.encode(), ODD)
    first, repeat = (ok(firelane.api.post("/events", content=body)) for _ in range(2))
    later = ok(firelane.api.post("/events", json={"name": event}))
    assert first == repeat and first["id"] == "7"
    assert {run["id"] for run in firelane.wait_runs(name, 2)} == {*first["run_ids"], *later["run_ids"]}
    assert ODD in [request.body for request in target.requests]
    problem(firelane.api.post("/events", json={"name": event, "project": fresh()}), 404)


def test_a_cloudevent_is_known_by_source_and_id_in_every_mode(firelane):
    event = fresh()
    firelane.add(LOG, {"event": {"name": event}})
    attributes = {
        "specversion": "1.0",
        "type": event,
        "source": "/a b",
        "id": "1",
        "time": "2027-01-01T00:00:00Z",
    }
    headers = {f"ce-{name}": value.replace(" ", "%20") for name, value in attributes.items()}
    binary = ok(firelane.api.post("/events", json={"a": 1}, headers=headers))
    run = firelane.wait_run(binary["run_ids"][0], "succeeded")
    assert firelane.api.get(f"/runs/{run['id']}/payload").json()["data"] == {"a": 1}
    assert ok(firelane.api.post("/events", json=attributes)) == binary
    same, other = ok(firelane.api.post("/events", json=[attributes, attributes | {"source": "/c"}]))["items"]
    assert same == binary != other
    refusal = problem(firelane.api.post("/events", json=[attributes, attributes | {"id": ""}]), 422)
    assert refusal["errors"][0]["path"] == [1, "id"]


def test_a_run_shows_its_steps_in_order_and_its_payload_as_a_download(firelane, sink):
    target = sink.target(body=ODD)
    loop = {"for_each": {"items": list(range(11)), "steps": LOG}}
    name = firelane.add([{"id": "call", "http": {"url": target.url}}, loop])
    id = firelane.fire(name, ODD)
    run = firelane.wait_run(id, "succeeded")
    assert [step["path"] for step in run["steps"]] == ["0", "1", *(f"1.{item}.0" for item in range(11))]
    assert ODD in firelane.api.get(f"/runs/{id}").content
    (listed,) = firelane.runs(name)
    assert listed["steps"] == [{k: v for k, v in step.items() if k != "output"} for step in run["steps"]]
    payload = firelane.api.get(f"/runs/{id}/payload")
    assert (payload.content, payload.headers["content-type"]) == (ODD, "application/octet-stream")
    assert payload.headers["content-disposition"] == "attachment"
    problem(firelane.api.post(f"/runs/{id}/cancel"), 409)
    problem(firelane.api.get("/runs/unknown"), 404)


def test_history_filters_and_pages_and_health_ignores_skips(firelane, sink):
    workflow, target = fresh(), sink.target(script=[200, 400, 400])
    firelane.apply({"workflows": {workflow: {"steps": [{"http": {"url": target.url}}]}}})
    name, other = (firelane.add(workflow=workflow, when=[{"field": "webhook.go", "equals": 1}]) for _ in "ab")
    runs = [firelane.wait_run(firelane.fire(name, {"go": go})) for go in (1, 1, 1, 0)]
    runs.append(firelane.wait_run(firelane.fire(other, {"go": 1})))

    def found(**filters):
        ids = [run["id"] for run in runs]
        return [ids.index(run["id"]) for run in firelane.runs(workflow=workflow, limit=1, **filters)]

    assert found() == [0, 1, 2, 3, 4]
    assert found(status="succeeded") == [0, 4]
    assert found(status=["failed", "skipped"], automation=name) == [1, 2, 3]
    assert found(since=runs[2]["accepted_at"], until=runs[4]["accepted_at"]) == [2, 3]
    health = firelane.automation(name)["health"]
    assert (health["streak"], health["success_rate"], health["last_run"]["id"]) == (2, 0.333, runs[3]["id"])
    assert health["failing_since"] == runs[1]["ended_at"]


def test_refused_senders_are_summarised(firelane):
    name = firelane.add(LOG, {"email": {"allow": ["example.org"]}})
    address = firelane.automation(name)["email_address"]
    with (
        smtplib.SMTP("127.0.0.1", firelane.smtp_port, "client") as smtp,
        pytest.raises(smtplib.SMTPException),
    ):
        smtp.sendmail("", [address], "From: eve@example.net\r\nSubject: hello\r\n\r\nhello")
    summary = eventually(lambda: (found := firelane.automation(name)["refused_senders"])["minutes"] and found)
    assert (summary["minutes"], summary["domains"], summary["latest"][0]["domain"]) == (1, 1, "example.net")
