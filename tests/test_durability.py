"""Crashes, freezes and restarts. These tests compare sets of ids, never totals."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.harness import eventually, stays

MAIN_JOB = {"scheduler": 0, "ingest-email": 0, "notifier": 0}
SHORT_LEASE = {"FIRELANE_LEASE_SECONDS": "2"}


def call(target, **more):
    return {"http": {"url": target.url, "json": {"run": "{{run.id}}"}}, **more}


def test_killing_everything_amid_2000_webhooks_leaves_one_finished_run_for_each_acknowledged_id(deploy, sink):
    firelane = deploy(MAIN_JOB, SHORT_LEASE)
    first, second = sink.target(delay=0.05), sink.target()
    name = firelane.add([call(first), call(second)])
    acknowledged = {}

    def send(number):
        def attempt():
            try:
                answer = firelane.post(name, {"n": number}, key=f"delivery-{number}")
            except httpx.TransportError:
                return None
            return answer.status_code == 200 and answer.json()["executionId"]

        acknowledged[number] = eventually(attempt, timeout=90, interval=0.2)

    with ThreadPoolExecutor(16) as pool:
        sending = pool.map(send, range(2000))
        eventually(lambda: len(acknowledged) >= 800, timeout=60)
        firelane.kill()
        assert len(acknowledged) < 2000
        firelane.start()
        list(sending)

    ids = set(acknowledged.values())
    runs = firelane.wait_runs(name, 2000, timeout=90)
    assert len(ids) == 2000
    assert sorted(run["id"] for run in runs) == sorted(ids)
    assert {run["status"] for run in runs} == {"succeeded"}
    for target in (first, second):
        keys = {(request.json["run"], request.headers["idempotency-key"]) for request in target.requests}
        assert sorted(id for id, _ in keys) == sorted(ids)
    second_began = {request.json["run"]: request.began for request in reversed(second.requests)}
    assert all(request.began < second_began[request.json["run"]] for request in first.requests)


def test_a_killed_runner_repeats_only_the_step_in_flight_and_frees_its_slot(deploy, sink):
    firelane = deploy(MAIN_JOB, SHORT_LEASE)
    done, in_flight, last = sink.target(body=b'{"n": 7}'), sink.target(hold=True), sink.target()
    steps = [
        call(done, id="done"),
        call(in_flight),
        {"http": {"url": last.url, "json": "{{steps.done.json.n}}"}},
    ]
    name = firelane.add(steps, concurrency={"overlap": "queue"})
    once = sink.target(hold=True)
    guarded = firelane.fire(firelane.add([call(once, at_most_once=True)]))
    waiting = firelane.fire(firelane.add([{"wait": "2s"}, {"log": "woke"}]))
    interrupted, behind = firelane.fire(name), firelane.fire(name)
    in_flight.wait()
    once.wait()

    firelane.kill("runner")
    in_flight.hold = once.hold = False
    firelane.start("runner")

    for id in (interrupted, behind, waiting):
        firelane.wait_run(id, "succeeded", timeout=40)
    assert [request.json["run"] for request in done.requests] == [interrupted, behind]
    assert [request.json["run"] for request in in_flight.requests] == [interrupted, interrupted, behind]
    assert len({request.headers["idempotency-key"] for request in in_flight.requests[:2]}) == 1
    assert [request.json for request in last.requests] == [7, 7]
    assert "Outcome unknown" in firelane.wait_run(guarded, "failed")["error"]
    assert len(once.requests) == 1


def test_sigterm_lets_the_step_in_flight_finish_and_repeats_nothing(deploy, sink):
    firelane = deploy(MAIN_JOB)
    slow, after = sink.target(delay=1), sink.target()
    id = firelane.fire(firelane.add([call(slow), call(after)]))
    slow.wait()
    firelane.stop()
    assert after.requests == []
    assert "Traceback" not in firelane.logs()
    firelane.start()
    firelane.wait_run(id, "succeeded")
    assert (len(slow.requests), len(after.requests)) == (1, 1)


@pytest.mark.only("kafka", because="An embedded runner has no other to lose its runs to")
def test_a_runner_that_wakes_after_its_lease_does_no_further_step(deploy, servers, sink):
    firelane = deploy(MAIN_JOB | {"runner": 2}, SHORT_LEASE)
    firelane.stop("runner", 1)
    first, second = sink.target(hold=True), sink.target()
    id = firelane.fire(firelane.add([call(first), call(second)]))
    first.wait()
    firelane.signal(signal.SIGSTOP, "runner", 0)
    first.hold = False
    firelane.start("runner", 1)
    firelane.wait_run(id, "succeeded", timeout=40)

    firelane.signal(signal.SIGCONT, "runner", 0)
    firelane.start("runner", 0)
    stays(lambda: (len(first.requests), len(second.requests)) == (2, 1), 2)


@pytest.mark.only(
    "embedded", because="Six restarts wait six rebalances on Kafka; the counting is the same code"
)
def test_a_run_that_kills_every_runner_is_given_up_and_harms_no_other(deploy, servers):
    firelane = deploy()
    poison = firelane.add([{"for_each": {"items": [1], "steps": [{"python": {"function": "crash"}}]}}])
    innocent = firelane.fire(firelane.add([{"wait": "3s"}, {"log": "fine"}]))
    with pytest.raises(httpx.TransportError):
        firelane.fire(poison)
        stays(lambda: firelane.automation(poison), 10)

    def given_up():
        firelane.start(wait=False)
        try:
            return (
                firelane.api.get("/runs", params={"automation": poison, "status": "failed"})
                .json()
                .get("items")
            )
        except httpx.TransportError:
            return None

    (run,) = eventually(given_up, timeout=120)
    assert "died while executing this run" in run["error"]
    firelane.wait_run(innocent, "succeeded")


def test_pruned_history_still_knows_a_repeat(deploy, sink):
    firelane = deploy(MAIN_JOB)
    target = sink.target()
    name = firelane.add([call(target)])
    old = firelane.fire(name, key="old")
    firelane.wait_run(old, "succeeded")
    waiting = firelane.fire(firelane.add([{"wait": "7d"}]))
    firelane.wait_run(waiting, "waiting")
    assert firelane.api.patch("/settings", json={"history_days": 1}).is_success
    firelane.stop()
    two_days = (2 * 86400 * 10**6) << 11
    for table, column in (("runs", "seq"), ("fires", "seq"), ("steps", "run_seq")):
        firelane.sql(f"UPDATE {table} SET {column} = {column} - :back", back=two_days)
    firelane.sql("UPDATE runs SET ended_at = ended_at - 2 * 86400")
    if firelane.servers:
        firelane.servers.redis.flush()
    firelane.start()

    eventually(lambda: not firelane.runs(name))
    assert firelane.fire(name, key="old") == old
    new = firelane.fire(name, key="new")
    firelane.wait_run(new, "succeeded")
    stays(lambda: Counter(request.json["run"] for request in target.requests) == {old: 1, new: 1})
    firelane.wait_run(waiting, "waiting")


@pytest.mark.only("embedded", because="Only up has a data folder")
def test_a_second_up_on_one_data_folder_is_refused(firelane):
    second = firelane.cli("up", "--data", firelane.data)
    assert second.returncode == 1
    assert "Another firelane up is using" in second.stderr


@pytest.mark.only("kafka", because="The embedded runner cannot be stopped alone")
def test_a_backlog_keeps_the_version_and_status_of_each_fire(firelane):
    name = firelane.add([{"log": "first"}])
    firelane.stop("runner")
    ids = [firelane.fire(name)]
    firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": [{"log": "second"}]}}})
    for action in ("pause", "resume"):
        firelane.act(name, action)
        # A URL that it does not know makes ingest catch up with the definitions.
        assert firelane.http.post(firelane.webhook_urls[name] + "x").status_code == 404
        ids.append(firelane.fire(name))
    firelane.act(name, "deactivate")
    firelane.start("runner")

    runs = [firelane.wait_run(id, timeout=40) for id in ids]
    assert [run["status"] for run in runs] == ["succeeded", "skipped", "succeeded"]
    assert [runs[0]["steps"][0]["log"], runs[2]["steps"][0]["log"]] == [["first"], ["second"]]
