import dataclasses
import json
import uuid

import pytest

from firelane_platform.bus import Message
from tests.api_calls import LOG, fresh, get
from tests.harness import eventually
from tests.harness.client import ok
from tests.on_call_tools import call, caught_up, publish, said
from tests.servers import Redis, free_port

GROUP_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
ON_KAFKA = pytest.mark.only("kafka", because="Services are stopped one by one")


def reset_every_group(firelane):
    """Returns how many records the groups then have to read."""
    if firelane.embedded:
        firelane.sql("UPDATE bus_offsets SET position = 0")
        return firelane.sql("SELECT count(*) FROM bus_records JOIN bus_offsets USING (topic)")[0][0]
    prefix = firelane.env["FIRELANE_KAFKA_PREFIX"]
    groups = [f"--group={prefix}.{name}" for name in ("runner", "waits", "scheduler", "notifier")]
    firelane.servers.kafka.tool(
        GROUP_TOOL, *groups, "--reset-offsets", "--all-topics", "--to-offset=0", "--execute"
    )
    lags = [group["behind"] for topic in get(firelane, "/topics")["items"] for group in topic["groups"]]
    assert len(lags) == 5 and all(lags)
    return sum(lags)


def test_resetting_every_group_to_offset_zero_adds_no_run_no_call_and_no_alert(deploy, sink, mail_sink):
    admin = f"{fresh()}@example.com"
    firelane = deploy(
        {"ingest-email": 0}, {"FIRELANE_SMTP_URL": mail_sink.url, "FIRELANE_ADMIN_EMAIL": admin}
    )
    publish(firelane, Message("fires", b"garbage"))
    good, flaky = sink.target(), sink.target(script=[500, 200, 500])
    hook = firelane.add([call(flaky), {"emit": {"event": "done", "data": {}}}])
    listener = firelane.add([call(good, json={})], {"event": {"name": "done"}})
    timer = firelane.add([call(good, json={})], {"schedule": {"every": "1s"}})
    for n in range(6):
        firelane.wait_run(firelane.fire(hook, {"n": n}, key=f"key-{n}" if n % 2 else None))
    firelane.post(hook, headers={"x-webhook-signature": "0" * 64})
    ok(firelane.api.post("/events", json={"name": "done", "id": "1"}))
    firelane.wait_runs(listener, 5)
    firelane.wait_runs(timer, 2)
    firelane.act(timer, "pause")

    def effects():
        caught_up(firelane)
        eventually(lambda: not firelane.runs(status="running"))
        eventually(
            lambda: not firelane.sql("SELECT id FROM pending_alerts WHERE NOT held AND follows IS NULL")
        )
        return {
            "runs": {run["id"] for run in firelane.runs()},
            "calls": len(good.requests) + len(flaky.requests),
            "inbox": sorted(one["kind"] for one in get(firelane, "/notifications")["items"]),
            "mail": len(mail_sink.to(admin)),
            "dead letters": [one["id"] for one in get(firelane, "/dead-letters")["items"]],
        }

    eventually(lambda: {"run_failed", "dead_letters"} <= set(effects()["inbox"]))
    before = effects()
    assert before["mail"] and before["dead letters"]
    for service in ("scheduler", "runner", "notifier"):
        firelane.stop(service)
    assert reset_every_group(firelane) > 20
    firelane.start()
    assert effects() == before


@ON_KAFKA
def test_why_says_what_is_down_and_answers_without_redis_or_kafka(deploy, servers):
    with Redis() as redis:
        firelane = deploy({"ingest-email": 0}, servers=dataclasses.replace(servers, redis=redis))
        name = firelane.add(LOG)

        def tells(*words):
            def told():
                text = json.dumps(get(firelane, f"/automations/{name}/why")["findings"])
                assert all(one in text for one in words), text
                return text

            return eventually(told, 40)

        firelane.wait_run(firelane.fire(name))
        tells("services it needs are up")
        firelane.stop("runner")
        firelane.fire(name)
        firelane.kill("ingest-webhook")
        tells("No runner is running", "behind on fires, with 1 to read", "No ingest-webhook is running")
        redis.kill()
        assert "ingest-webhook" not in tells("Redis is down", "No runner is running")
        servers.kafka.kill()
        try:
            tells("The bus is down", "is active")
        finally:
            servers.kafka.start()


def test_doctor_passes_a_sound_deployment_and_names_each_fault(deploy):
    firelane = deploy({"ingest-email": 0})
    firelane.add(LOG)
    nothing_set = {
        name: "" for name in (*firelane.env, "FIRELANE_URL", "FIRELANE_TOKEN") if "FIRELANE" in name
    }
    report = said(firelane, "doctor", env=nothing_set if firelane.embedded else {})
    for words in (
        "this release's schema",
        "opens all that is stored (2 values)",
        "no outgoing mail",
        "runner",
    ):
        assert words in report

    wrong = {
        "FIRELANE_SECRET_KEY": uuid.uuid4().hex,
        "FIRELANE_EGRESS_ALLOW": "http://127.0.0.1",
        "FIRELANE_SMTP_URL": f"smtp://ann:hunter2@127.0.0.1:{free_port()}",
        "FIRELANE_PUBLIC_URL": "127.0.0.1",
    }
    checks = json.loads(said(firelane, "doctor", "--json", status=1, env=wrong))
    faults = {one["name"] for one in checks if one["result"] == "fault"}
    assert faults == {"secret key", "egress", "outgoing mail", "public URL"}

    closed = f"127.0.0.1:{free_port()}"
    away = {
        "FIRELANE_DATABASE_URL": f"postgresql://ann:hunter2@{closed}/firelane",
        "FIRELANE_REDIS_URL": f"redis://:hunter2@{closed}",
        "FIRELANE_KAFKA_BOOTSTRAP": closed,
    }
    report = said(firelane, "doctor", "--json", status=1, env=away)
    assert {one["name"] for one in json.loads(report) if one["result"] == "fault"} == {
        "database",
        "kafka",
        "redis",
    }
    assert "hunter2" not in report + json.dumps(checks)


@pytest.mark.only("embedded")
def test_doctor_does_not_take_this_shells_unset_variables_for_those_of_a_running_up(firelane):
    unset = {"FIRELANE_SMTP_URL": "", "FIRELANE_EGRESS_ALLOW": ""}
    report = firelane.cli("doctor", "--data", firelane.data, env=unset).stdout
    assert "answers. Up: api" in report
    assert "no alert is mailed" not in report and "public addresses only" not in report
