"""/metrics, as Prometheus would read it from every process of a deployment."""

import asyncio
import re
import time
from pathlib import Path
from types import SimpleNamespace as Stub

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML
from sqlalchemy import insert

from firelane_api.gauges import Gauges
from firelane_api.letter_index import LetterIndex
from firelane_contracts import topics
from firelane_platform.bus import Lag
from firelane_platform.outage import Unavailable
from firelane_store.schema.messages import outbox
from firelane_store.sequence import next_seq, seq_at
from tests.api_calls import LOG
from tests.harness import Deployment, eventually
from tests.harness.client import ok

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def watched(servers, tmp_path_factory):
    """Its own, so that no other test's schedules move the counters."""
    with Deployment(tmp_path_factory.mktemp("firelane"), servers) as deployment:
        yield deployment


def scrape(deployment):
    pages = [
        deployment.http.get(f"{one.url}/metrics").text for one in deployment.members.values() if one.alive
    ]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    found = [
        one.value
        for one in samples
        if one.name == f"firelane_{name}" and labels.items() <= one.labels.items()
    ]
    assert found, f"no series of {name} has {labels}"
    return sum(found)


def reaches(deployment, name, value, **labels):
    def probe():
        assert total(scrape(deployment), name, **labels) == value
        return True

    eventually(probe, timeout=40)


def owe(deployment, seq, topic, value):
    deployment.transact(
        lambda db: db.execute(insert(outbox).values(seq=seq, topic=topic, value=value)).close()
    )


def test_the_example_rules_and_the_manual_name_only_series_that_exist_from_the_start(watched):
    reaches(watched, "source_up", 3)
    samples = scrape(watched)
    (group,) = YAML(typ="safe").load(ROOT / "examples/alert-rules.yml")["groups"]
    used = re.findall(r"firelane_(\w+)(?:\{(.*?)\})?", " ".join(rule["expr"] for rule in group["rules"]))
    assert len(used) >= len(group["rules"])
    for name, selector in used:
        total(samples, name)
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', selector):
            for value in values.split("|"):
                total(samples, name, **{label: value})
    ours = {one.name for one in samples if re.fullmatch(r"firelane_\w+(?<!_created)", one.name)}
    listed = re.findall(r"^\| `(firelane_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert {re.sub(r"_(bucket|count|sum)$", "", name) for name in ours} == set(listed)


def test_every_fire_and_outcome_is_counted_once_wherever_the_run_ends(watched):
    before = scrape(watched)
    plain, waiting = watched.add(LOG), watched.add([{"wait": "1h"}])
    watched.wait_run(watched.fire(plain, key="once"), "succeeded")
    watched.fire(plain, key="once")
    watched.wait_run(watched.act(plain, "run")["run_id"], "succeeded")
    parked = watched.wait_run(watched.fire(waiting), "waiting")["id"]
    ok(watched.api.post(f"/runs/{parked}/cancel"))
    unmet = watched.add(LOG, when={"all": [{"field": "webhook.paid", "equals": True}]})
    watched.wait_run(watched.fire(unmet), "skipped")
    debounced = watched.add(LOG, debounce={"period": "1h"})
    superseded = watched.wait_run(watched.fire(debounced), "queued")["id"]
    watched.fire(debounced)
    watched.wait_run(superseded, "skipped")

    for name, labels, rise in [
        ("fires_total", {"trigger": "webhook"}, 6),
        ("runs_ended_total", {"status": "succeeded"}, 2),
        ("runs_ended_total", {"status": "cancelled"}, 1),
        ("runs_ended_total", {"status": "skipped"}, 2),
        ("runs_ended_total", {}, 5),
        ("run_seconds_count", {}, 2),
        ("admission_delay_seconds_count", {}, 5),
        ("webhook_answers_total", {"status": "200"}, 6),
    ]:
        reaches(watched, name, total(before, name, **labels) + rise, **labels)
    assert [(one.name, one.labels) for one in scrape(watched) if "auto-" in str(one.labels)] == []


def test_a_dead_letter_counts_until_it_is_discarded(watched):
    owe(watched, next_seq(), topics.FIRES, b"not an event")

    def counted():
        # Each process that sweeps the outbox may publish the row.
        listed = ok(watched.api.get("/dead-letters"))["items"]
        return total(scrape(watched), "dead_letters") == len(listed) > 0

    def cleared():
        ok(watched.api.post("/dead-letters/discard"))
        return total(scrape(watched), "dead_letters") == 0

    eventually(counted, timeout=40)
    eventually(cleared, timeout=40)


def test_runs_that_no_runner_has_room_for_are_due_unless_a_pause_holds_them(deploy, sink):
    unused = dict.fromkeys(("ingest-email", "scheduler", "notifier"), 0)
    full = deploy(unused, {"FIRELANE_RUNNER_SLOTS": "4"})
    slow = sink.target(hold=True)
    sleeping, busy = full.add([{"wait": "1h"}]), full.add([{"http": {"url": slow.url, "timeout": "2m"}}])
    full.wait_run(full.fire(sleeping), "waiting")
    for _ in range(4):
        full.fire(busy)
    slow.wait()
    reaches(full, "runs_due", 3)
    assert 0 < total(scrape(full), "runs_due_age_seconds") < 120
    full.act(busy, "pause")
    reaches(full, "runs_due", 0)
    slow.hold = False


@pytest.mark.only("kafka", because="One process has all the services")
def test_lag_and_overdue_slots_show_while_their_services_are_down(watched):
    name, hourly = watched.add(LOG), watched.add(LOG, {"schedule": {"every": "1000d"}})
    watched.wait_run(watched.fire(name))
    reaches(watched, "consumer_lag", 0, group="runner", topic="fires")
    watched.stop("runner")
    watched.stop("scheduler")
    for _ in range(3):
        watched.fire(name)
    watched.sql("UPDATE automations SET due_at = :at WHERE due_at IS NOT NULL", at=time.time() - 600)
    reaches(watched, "consumer_lag", 3, group="runner", topic="fires")
    eventually(lambda: 600 <= total(scrape(watched), "schedule_overdue_seconds") < 700)
    watched.act(hourly, "deactivate")
    watched.start()
    reaches(watched, "consumer_lag", 0, group="runner", topic="fires")


def test_an_event_that_cannot_be_published_ages_in_the_outbox(watched):
    reaches(watched, "outbox_age_seconds", 0)
    stuck = seq_at(time.time() - 600)
    owe(watched, stuck, "no-such-topic", b"{}")
    eventually(lambda: 600 <= total(scrape(watched), "outbox_age_seconds") < 700)
    watched.sql("DELETE FROM outbox WHERE seq = :seq", seq=stuck)
    reaches(watched, "outbox_age_seconds", 0)


async def test_a_source_that_is_down_or_hangs_has_no_gauges_and_is_not_asked_for_each_scrape():
    asked = []

    async def down(*_):
        asked.append("database")
        raise Unavailable("down")

    async def hanging(_, offsets):
        asked.append("dead letters")
        yield await asyncio.Future()

    async def lag():
        groups = [("fires", "runner", 4), ("orders", "trigger.a.now", 2), ("orders", "trigger.a.earlier", 90)]
        return [Lag(*group) for group in (*groups, ("gone", "trigger.b.earlier", 50))]

    listening = Stub(id="a", status="active", held=False, trigger=Stub(kafka=Stub(topic="orders")))
    parts, catalog = Stub(bus=Stub(lag=lag, read=hanging)), Stub(automations={"a": listening})
    gauges = Gauges(Stub(parts=parts, catalog=catalog, store=Stub(read=down), letters=LetterIndex(parts.bus)))
    measured, *_ = await asyncio.gather(*(gauges.measure() for _ in range(5)))
    assert {(*one.labels.values(), one.value) for metric in measured for one in metric.samples} == {
        ("bus", 1),
        ("database", 0),
        ("dead_letters", 0),
        ("runner", "fires", 4),
        ("triggers", "foreign", 2),
    }
    assert sorted(asked) == ["database", "dead letters"]
