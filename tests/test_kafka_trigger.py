import pytest

from tests.harness import stays
from tests.own_topic import Topic


@pytest.fixture
def topic(servers):
    return Topic(servers.kafka)


def test_embedded_apply_says_that_it_needs_kafka(firelane):
    automation = {"trigger": {"kafka": {"topic": "orders"}}, "steps": [{"log": "x"}]}
    answer = firelane.api.post("/apply?dry_run=true", json={"automations": {"needs-kafka": automation}})
    assert (answer.status_code, "needs Kafka" in answer.text) == (
        (422, True) if firelane.embedded else (200, False)
    )


@pytest.mark.only("kafka", because="The embedded bus has no topics of a team's own")
def test_each_record_after_activation_fires_once(firelane, sink, topic):
    target = sink.target()
    topic.produce(*({"value": b'{"n": "before"}', "partition": partition} for partition in (0, 1)))
    name = firelane.add(
        [{"http": {"url": target.url, "json": "{{kafka}}"}}], {"kafka": {"topic": topic.name}}
    )
    cloud_event = {"value": b'"once"', "headers": [("ce_source", b"shop"), ("ce_id", b"1")]}
    topic.produce(
        {"value": b'{"n": 1}', "key": b"k", "headers": [("tenant", b"a"), ("authorization", b"Bearer x")]},
        {"value": b'{"n": 1}'},
        {"value": b"\xff not json"},
        {"value": None, "key": b"deleted"},
        cloud_event,
        cloud_event,
    )
    assert {run["status"] for run in firelane.wait_runs(name, 5, timeout=40)} == {"succeeded"}
    topic.produce({"value": b'"backdated"', "timestamp_ms": 1_700_000_000_000})
    firelane.wait_runs(name, 6)

    seen = [request.json for request in target.requests]
    expected = [{"n": 1}, {"n": 1}, "\ufffd not json", "", "once", "backdated"]
    assert sorted(repr(record["value"]) for record in seen) == sorted(map(repr, expected))
    (keyed,) = [record for record in seen if record["key"] == "k"]
    assert (keyed["topic"], keyed["headers"]) == (topic.name, {"tenant": "a"})

    draft = {"when": [{"field": "kafka.value.n", "equals": 1}], "steps": [{"log": "x"}]}
    for listened, fires in ((topic.name, 2), ("another", 0)):
        definition = draft | {"trigger": {"kafka": {"topic": listened}}}
        done = firelane.api.post(f"/automations/{name}/rehearse", json={"definition": definition}).json()
        assert (done["fires"], done["difference"]["fires_lost"]) == (fires, 6 - fires)
    assert "other_source" in {one["kind"] for one in done["cannot_know"]}

    firelane.stop("scheduler")
    tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
    (group,) = [
        line
        for line in firelane.servers.kafka.tool(tool, "--list").split()
        if firelane.env["FIRELANE_KAFKA_PREFIX"] + ".trigger." in line
    ]
    firelane.servers.kafka.tool(
        tool, "--group", group, "--reset-offsets", "--to-earliest", "--all-topics", "--execute"
    )
    firelane.start()
    topic.produce(*({"value": b'"after the reset"', "partition": partition} for partition in (0, 1)))
    firelane.wait_runs(name, 8, timeout=40)
    stays(lambda: len(target.requests) == 8)
    firelane.act(name, "deactivate")
