import itertools
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import eventually, stays
from tests.harness.client import ok


def calling(target):
    return [{"http": {"url": target.url, "json": "{{webhook}}"}}]


def most_at_once(requests):
    changes = sorted([(one.began, 1) for one in requests] + [(one.ended, -1) for one in requests])
    return max(itertools.accumulate(change for _, change in changes))


def test_skip_names_the_run_in_the_way_across_automations_that_share_a_workflow(firelane, sink):
    target, workflow = sink.target(hold=True), f"flow-{uuid.uuid4().hex[:8]}"
    concurrency = {"overlap": "skip", "key": "{{webhook.k}}"}
    firelane.apply({"workflows": {workflow: {"concurrency": concurrency, "steps": calling(target)}}})
    one, other = firelane.add(workflow=workflow), firelane.add(workflow=workflow)

    first = firelane.fire(one, {"k": "a"})
    target.wait()
    skipped = firelane.wait_run(firelane.fire(other, {"k": "a"}), "skipped")
    another_key = firelane.fire(other, {"k": "b"})
    target.wait(2)
    target.hold = False

    assert (skipped["reason"], skipped["blocked_by"]) == ("overlap", first)
    assert first in skipped["detail"]
    for id in (first, another_key):
        firelane.wait_run(id, "succeeded")
    firelane.wait_run(firelane.fire(other, {"k": "a"}), "succeeded")


def test_a_queue_keeps_each_keys_order_and_limit_while_redis_is_flushed_and_restarted(firelane, sink):
    target = sink.target(delay=0.03)
    name = firelane.add(calling(target), concurrency={"overlap": "queue", "key": "{{webhook.k}}", "limit": 1})

    def send(key):
        return [firelane.fire(name, {"k": key, "n": number}) for number in range(15)]

    with ThreadPoolExecutor(20) as pool:
        sent = pool.map(send, range(20))
        if firelane.servers:
            target.wait(20)
            firelane.servers.redis.flush()
            firelane.servers.redis.kill()
            firelane.servers.redis.start()
        ids = {id for some in sent for id in some}

    runs = firelane.wait_runs(name, 300, timeout=60)
    assert {run["id"] for run in runs if run["status"] == "succeeded"} == ids
    by_key = defaultdict(list)
    for request in target.requests:
        by_key[request.json["k"]].append(request)
    assert all([one.json["n"] for one in requests] == list(range(15)) for requests in by_key.values())
    assert {most_at_once(requests) for requests in by_key.values()} == {1}
    assert most_at_once(target.requests) > 1


def test_a_limit_above_one_is_used_and_not_exceeded(firelane, sink):
    target = sink.target(hold=True)
    name = firelane.add(calling(target), concurrency={"overlap": "queue", "limit": 3})
    ids = [firelane.fire(name) for _ in range(10)]
    target.wait(3)
    firelane.wait_run(ids[-1], "queued")
    target.hold = False
    firelane.wait_runs(name, 10, status="succeeded")
    assert most_at_once(target.requests) == 3


def test_a_full_queue_skips_and_says_so(firelane, sink):
    target = sink.target(hold=True)
    name = firelane.add(calling(target), concurrency={"overlap": "queue", "max_queued": 2})
    ids = [firelane.fire(name) for _ in range(4)]
    assert firelane.wait_run(ids[3], "skipped")["reason"] == "queue_full"
    target.hold = False
    firelane.wait_runs(name, 3, status="succeeded")


def test_a_waiting_run_holds_its_slot_until_it_is_cancelled(firelane):
    name = firelane.add([{"wait": {"until": "{{webhook.at}}"}}], concurrency={"overlap": "queue"})
    waiting, behind = firelane.fire(name, {"at": "2999-01-01"}), firelane.fire(name, {"at": "2001-01-01"})
    firelane.wait_run(waiting, "waiting")
    assert firelane.wait_run(behind, "queued")["blocked_by"] == waiting
    ok(firelane.api.post(f"/runs/{waiting}/cancel"))
    firelane.wait_run(behind, "succeeded")


def test_replace_cancels_the_older_runs_and_starts_when_the_step_in_flight_is_over(firelane, sink):
    first, second = sink.target(hold=True), sink.target()
    name = firelane.add(calling(first) + calling(second), concurrency={"overlap": "replace"})
    ids = [firelane.fire(name, {"n": 0})]
    first.wait()
    ids += [firelane.fire(name, {"n": number}) for number in (1, 2)]
    assert firelane.wait_run(ids[1], "cancelled")["blocked_by"] == ids[2]
    first.hold = False

    firelane.wait_run(ids[2], "succeeded")
    assert firelane.wait_run(ids[0], "cancelled")["reason"] == "replaced"
    assert [request.json["n"] for request in first.requests + second.requests] == [0, 2, 2]
    assert most_at_once(first.requests) == 1


def test_a_run_that_times_out_frees_its_slot(firelane, sink):
    target = sink.target(hold=True)
    name = firelane.add(calling(target), concurrency={"overlap": "queue"}, timeout="1s")
    stuck, behind = firelane.fire(name), firelane.fire(name)
    firelane.wait_run(stuck, "timed_out")
    target.hold = False
    firelane.wait_run(behind, "succeeded")


def test_debounce_runs_the_last_fire_of_each_key(firelane, sink):
    target = sink.target()
    name = firelane.add(calling(target), debounce={"period": "2s", "key": "{{webhook.k}}"})
    ids = [firelane.fire(name, {"k": key, "n": number}) for number in range(3) for key in "ab"]
    runs = [firelane.wait_run(id) for id in ids]
    assert [(run["status"], run["reason"]) for run in runs] == [("skipped", "debounced")] * 4 + [
        ("succeeded", None)
    ] * 2
    assert runs[0]["blocked_by"] == ids[2]
    assert sorted((one.json["k"], one.json["n"]) for one in target.requests) == [("a", 2), ("b", 2)]


def test_throttle_delays_runs_and_drops_none(firelane, sink):
    target = sink.target()
    name = firelane.add(calling(target), throttle={"limit": 2, "period": "1s"})
    began = time.time()
    for _ in range(5):
        firelane.fire(name)
    firelane.wait_runs(name, 5, status="succeeded")
    starts = sorted(request.began - began for request in target.requests)
    assert all(start >= number // 2 for number, start in enumerate(starts))


def test_a_pause_holds_back_runs_that_have_not_started_and_drops_none(firelane, sink):
    target = sink.target(hold=True)
    name = firelane.add(calling(target), concurrency={"overlap": "queue"})
    started, held = firelane.fire(name), firelane.fire(name)
    target.wait()
    firelane.act(name, "pause")
    while_paused = eventually(
        lambda: (id := firelane.fire(name)) and firelane.wait_run(id, "skipped", "queued")["reason"] and id
    )
    target.hold = False

    firelane.wait_run(started, "succeeded")
    stays(lambda: len(target.requests) == 1, 1.5)
    firelane.act(name, "resume")
    firelane.wait_run(held, "succeeded")
    assert firelane.wait_run(while_paused, "skipped")["reason"] == "paused"


def test_an_automation_whose_target_hangs_leaves_room_for_others(deploy, sink):
    firelane = deploy({"scheduler": 0, "ingest-email": 0, "notifier": 0}, {"FIRELANE_RUNNER_SLOTS": "12"})
    stuck = sink.target(hold=True)
    flooded, other = firelane.add(calling(stuck)), firelane.add(calling(sink.target()))
    for _ in range(60):
        firelane.fire(flooded)
    firelane.wait_run(firelane.fire(other), "succeeded")
    assert len(stuck.wait(4)) == 4
    stuck.hold = False
    firelane.wait_runs(flooded, 60, status="succeeded")
    assert len(stuck.requests) == 60


def test_throttle_holds_for_runs_that_gathered_in_a_queue_and_keeps_their_order(firelane, sink):
    target = sink.target(hold=True)
    name = firelane.add(
        calling(target), throttle={"limit": 1, "period": "500ms"}, concurrency={"overlap": "queue"}
    )
    for number in range(4):
        firelane.fire(name, {"n": number})
    target.wait()
    stays(lambda: len(target.requests) == 1, 1.5)
    released = time.time()
    target.hold = False
    later = target.wait(4)[1:]
    assert [request.json["n"] for request in later] == [1, 2, 3]
    assert all(request.began - released >= turn * 0.5 for turn, request in enumerate(later))


@pytest.mark.parametrize("actions", [["cancel"], ["pause", "archive"], ["pause", "deactivate"]])
def test_an_automation_that_will_not_resume_holds_up_no_other_on_its_workflow(firelane, sink, actions):
    target, workflow = sink.target(hold=True), f"flow-{uuid.uuid4().hex[:8]}"
    firelane.apply({"workflows": {workflow: {"concurrency": {"overlap": "queue"}, "steps": calling(target)}}})
    leaving, staying = firelane.add(workflow=workflow), firelane.add(workflow=workflow)
    started, unstarted, behind = firelane.fire(leaving), firelane.fire(leaving), firelane.fire(staying)
    firelane.wait_run(behind, "queued")
    for action in actions:
        firelane.act(leaving, action)
    assert firelane.wait_run(unstarted, "cancelled")["reason"] == "withdrawn"
    target.hold = False
    for id in (started, behind):
        firelane.wait_run(id, "succeeded")
