"""Webhooks when the services are deployed separately and a server is away."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Deployment, Servers, eventually
from tests.harness.client import ok
from tests.servers import Kafka, Postgres, Redis

UNUSED = {"ingest-email": 0, "scheduler": 0, "notifier": 0}
LOG = [{"log": "seen"}]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """On servers of its own, which these tests stop."""
    with Kafka() as kafka, Postgres() as postgres, Redis() as redis:
        servers, replicas = Servers(kafka, postgres, redis), UNUSED | {"ingest-webhook": 2}
        with Deployment(tmp_path_factory.mktemp("firelane"), servers, replicas) as deployment:
            yield deployment


@pytest.fixture
def deployed(own):
    for server in (own.servers.kafka, own.servers.postgres, own.servers.redis):
        server.start()
    own.start()
    return own


def through(deployment, replica, name):
    token = deployment.webhook_urls[name].rpartition("/")[2]
    deployment.webhook_urls[name] = f"{deployment.member('ingest-webhook', replica).url}/hooks/{token}"
    return name


def test_kafka_replicas_share_a_rate_limit_and_what_they_have_seen(deployed):
    name = deployed.add(LOG, {"webhook": {"rate_limit": {"limit": 5, "period": "1h"}}})
    statuses = [deployed.post(through(deployed, n % 2, name), key=f"k{n}").status_code for n in range(8)]
    assert statuses == [200] * 5 + [429] * 3
    assert ok(deployed.post(through(deployed, 1, name), key="k0"))["deduplicated"] is True


@pytest.mark.parametrize("away", ["postgres", "redis"])
def test_kafka_deliveries_are_accepted_without_the_other_servers_and_run_later(deployed, away):
    name, server = deployed.add(LOG), getattr(deployed.servers, away)
    accepted = {deployed.fire(name, key="before")}
    server.stop()
    accepted |= {deployed.fire(name), deployed.fire(name, key="during")}
    deployed.kill("ingest-webhook", 0)
    deployed.start("ingest-webhook", 0)
    accepted |= {deployed.fire(name), deployed.fire(name, key="during")}
    server.start()
    eventually(lambda: deployed.api.get("/runs").is_success)
    runs = deployed.wait_runs(name, 4, timeout=60)
    assert sorted((run["id"], run["status"]) for run in runs) == [
        (id, "succeeded") for id in sorted(accepted)
    ]


def test_with_kafka_stopped_senders_are_told_within_three_seconds_to_retry(deployed):
    name = deployed.add(LOG)
    deployed.fire(name)
    deployed.servers.kafka.kill()
    unknown = deployed.webhook_urls[name] + "x"
    with ThreadPoolExecutor(6) as threads:
        sent = [threads.submit(deployed.post, name, key=key) for key in (None, "a", "a", "a")]
        sent.append(threads.submit(deployed.http.post, unknown))
        answers = [future.result() for future in sent]
    assert {(answer.status_code, "retry-after" in answer.headers) for answer in answers} == {(503, True)}
    assert max(answer.elapsed.total_seconds() for answer in answers) < 3
    deployed.servers.kafka.start()
    retried = eventually(lambda: ok(deployed.post(name, key="a")), timeout=60)
    assert retried["deduplicated"] is False
    deployed.wait_run(retried["executionId"], "succeeded", timeout=90)
