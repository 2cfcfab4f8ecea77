import json
import time

from firelane_contracts.moments import instant, rfc3339
from firelane_platform.bus import DEAD_LETTERS, Message, Record, Rejected
from firelane_platform.bus.dead_letters import dead_letter
from tests.api_calls import HOLD, LOG, fresh, get, problem
from tests.harness import eventually
from tests.harness.client import ok
from tests.on_call_tools import answered, call, caught_up, publish, said


def why(firelane, name, **params):
    answer = get(firelane, f"/automations/{name}/why", **params)
    return "\n".join(one["text"] for one in answer["findings"] + answer["deliveries"])


def test_why_tells_what_became_of_each_delivery(firelane):
    when = {"all": [{"field": "webhook.status", "equals": "paid"}]}
    name = firelane.add(HOLD, when=when, concurrency={"overlap": "queue"})
    first = firelane.wait_run(firelane.fire(name, {"status": "paid"}), "waiting")["id"]
    firelane.wait_run(firelane.fire(name, {"status": "paid"}), "queued")
    firelane.wait_run(firelane.fire(name, {"status": "overdue"}), "skipped")
    firelane.post(name, headers={"x-webhook-signature": "0" * 64})
    firelane.wait_runs(name, status="refused")
    told = said(firelane, "why", name)
    for words in ("is active", "bad signature", "overdue", f"behind run {first}", "services it needs are up"):
        assert words in told
    firelane.act(name, "pause")
    assert "Held by the pause" in why(firelane, name)


def test_why_marks_a_streak_of_failures_and_gives_the_command_that_reruns_it(firelane, sink):
    target = sink.target(status=500)
    name = firelane.add([call(target)])
    for n in range(2):
        firelane.wait_run(firelane.fire(name, {"n": n}), "failed")
    (line,) = [line for line in said(firelane, "why", name).splitlines() if line.startswith("!")]
    assert "2 in a row" in line
    target.status = 200
    assert answered(firelane, *line.partition(": firelane ")[2].split(), "--yes")["count"] == 2
    firelane.wait_runs(name, 2, status="succeeded")
    assert "failing" not in why(firelane, name)


def test_why_knows_the_status_at_an_earlier_time(firelane):
    times = [time.time() - 1]
    name = firelane.add(LOG, activate=False)
    for action in ("activate", "pause", "resume"):
        times.append(time.time())
        firelane.act(name, action)
    statuses = [get(firelane, f"/automations/{name}/why", at=repr(at))["status_then"] for at in times]
    assert statuses == [None, "draft", "active", "paused"]
    assert "did not exist" in why(firelane, name, at=rfc3339(times[0]))


def test_why_knows_slots(firelane):
    yearly = firelane.add(LOG, {"schedule": {"cron": "0 9 1 1 *"}})
    slot = firelane.automation(yearly)["next_runs"][0]
    assert f"The next slot is at {slot}" in why(firelane, yearly)
    assert "is not a slot" in why(firelane, yearly, at=rfc3339(instant(slot) - 3600))
    assert "not due until" in why(firelane, yearly, at=slot)

    often = firelane.add(LOG, {"schedule": {"every": "1s"}})
    run = firelane.wait_runs(often, 2, status="succeeded")[1]
    firelane.act(often, "pause")
    paused_slot = rfc3339(int(time.time()) + 1)
    assert f"is a slot. Run {run['id']}: Succeeded" in why(firelane, often, at=run["slot"])
    eventually(lambda: "because the automation was not active" in why(firelane, often, at=paused_slot))


def test_why_finds_a_slot_within_a_missed_stretch(firelane):
    name = firelane.add(LOG, {"schedule": {"every": "1h"}})
    id, first = firelane.automation(name)["id"], time.time() // 3600 * 3600 - 5 * 3600
    firelane.sql("UPDATE definitions SET created_at = :at WHERE id = :id", at=first, id=id)
    firelane.sql("UPDATE versions SET at = :at WHERE definition_id = :id", at=first, id=id)
    firelane.sql("UPDATE automations SET next_slot = :at, due_at = :at WHERE id = :id", at=first, id=id)
    (missed,) = firelane.wait_runs(name, status="missed")
    assert f"is a slot. Run {missed['id']}: Missed" in why(firelane, name, at=rfc3339(first + 7200))


def test_why_names_a_missing_secret_and_a_switched_off_webhook(firelane):
    secret = fresh("secret")
    name = firelane.add(LOG, {"webhook": {"signature": "stripe", "secret": secret}})
    assert f"needs the secret {secret}" in why(firelane, name)
    ok(firelane.api.put(f"/secrets/{secret}", json={"value": "whsec_1"}))
    ok(firelane.api.post(f"/automations/{name}/webhook/off"))
    told = why(firelane, name)
    assert "switched off" in told and "needs the secret" not in told


def test_a_topic_is_read_in_pages_followed_and_shows_nothing_sealed(firelane):
    name, other = firelane.add(LOG), firelane.add(LOG)
    firelane.add_secret("hunter2")
    sent = {firelane.fire(name) for _ in range(5)}
    firelane.fire(other)
    pages = [get(firelane, "/topics/fires/events", automation=name, limit=2)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(get(firelane, "/topics/fires/events", automation=name, limit=2, cursor=cursor))
    assert sorted(one["event"]["id"] for page in pages for one in page["items"]) == sorted(sent)
    later = firelane.fire(name)
    page = get(firelane, "/topics/fires/events", automation=name, cursor=pages[-1]["resume_cursor"])
    assert [one["event"]["id"] for one in page["items"]] == [later]

    entries = said(firelane, "topics", "definitions", "--json")
    assert {"automation", "secret"} <= {
        (json.loads(line)["event"] or {}).get("type") for line in entries.splitlines()
    }
    assert '"v1.' not in entries and '"endpoint"' not in entries
    assert "runner" in said(firelane, "topics")
    problem(firelane.api.get("/topics/fires/events", params={"cursor": "x"}), 422)
    problem(firelane.api.get("/topics/nothing/events"), 404)


def test_garbage_on_every_topic_harms_no_run_and_can_be_settled(deploy, sink):
    firelane = deploy({"ingest-email": 0})
    name = firelane.add([call(sink.target())])
    values = (b"\xff\x00 not JSON", b'{"type": "fire", "id": 5}')
    topics = ("fires", "events", "runs", "definitions", "mailboxes")
    foreign = dead_letter(Rejected(Record("orders", 0, 1, time.time(), None, b"{"), "Bad"), "trigger.x", True)
    garbage = [Message(topic, value, "garbage") for topic in topics for value in values]
    publish(firelane, *garbage, foreign, Message(DEAD_LETTERS, b"stray"))
    firelane.wait_run(firelane.fire(name, {"n": 1}), "succeeded")

    def letters(count):
        return eventually(
            lambda: len(found := get(firelane, "/dead-letters")["items"]) == count and found, 60
        )

    by_origin = {(one["topic"], one["group"]): one for one in letters(8)}
    ours = {("fires", "runner"), ("events", "scheduler"), ("runs", "notifier")}
    assert by_origin.keys() == ours | {("orders", "trigger.x"), (DEAD_LETTERS, "unknown")}
    assert all("Not a readable event" in by_origin[origin]["cause"] for origin in ours)
    assert "Open dead letters: 8" in said(firelane, "doctor", status=1)
    page = get(firelane, "/dead-letters", limit=6)
    assert page["items"] + get(firelane, "/dead-letters", cursor=page["next_cursor"])["items"] == letters(8)
    for topic in (*topics, DEAD_LETTERS):
        assert get(firelane, f"/topics/{topic}/events")["items"]

    theirs = by_origin["orders", "trigger.x"]["id"]
    assert answered(firelane, "dead-letters", "show", theirs)["text"] == "{"
    assert "never writes" in problem(firelane.api.post(f"/dead-letters/{theirs}/redrive"), 409)["detail"]
    assert answered(firelane, "dead-letters", "discard", "--all", "--yes") == {"count": 8, "left_open": 0}
    assert answered(firelane, "dead-letters") == []
    assert len(firelane.runs()) == 1


def test_a_redriven_fire_runs_once(firelane, sink):
    target = sink.target()
    name = firelane.add([call(target)])
    firelane.wait_run(firelane.fire(name, {"n": 1}))
    fire = get(firelane, "/topics/fires/events", automation=name)["items"][0]["event"]
    early = fire | {"id": "f" * 32, "definition_version": 2}
    publish(firelane, Message("fires", json.dumps(early).encode()))

    def ours():
        return [one for one in get(firelane, "/dead-letters")["items"] if "no version 2" in one["cause"]]

    (letter,) = eventually(ours)
    firelane.apply({"automations": {name: {"trigger": {"webhook": {}}, "steps": [call(target), *LOG]}}})
    said(firelane, "dead-letters", "redrive", letter["id"])
    assert ok(firelane.api.post(f"/dead-letters/{letter['id']}/redrive"))["settled_by"] == "admin"
    firelane.wait_runs(name, 2, status="succeeded")
    caught_up(firelane)
    assert (len(target.requests), ours()) == (2, [])
