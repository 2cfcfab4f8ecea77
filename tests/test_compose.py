"""docker-compose.yml as Compose reads it, and its commands and variables run as processes."""

import contextlib
import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.harness import eventually
from tests.harness.client import Client
from tests.harness.deployment import COMMAND, SERVICES
from tests.servers import find_program, free_port, missing
from tests.servers.hosts import Process
from tests.servers.kafka_jars import VERSION

ROOT = Path(__file__).parents[1]
SECRETS = {
    name: uuid.uuid4().hex for name in ("FIRELANE_SECRET_KEY", "FIRELANE_ADMIN_TOKEN", "POSTGRES_PASSWORD")
}
BARE = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


@pytest.fixture(scope="module")
def compose():
    docker = find_program("docker")
    if docker and subprocess.run([docker, "compose", "version"], capture_output=True).returncode == 0:
        program = [docker, "compose"]
    else:
        found = find_program("docker-compose", f"{ROOT}/.cache/compose/bin")
        program = [found or missing("Docker Compose", "Docker, or docker-compose from conda-forge")]
    command = [
        *program,
        "--env-file",
        os.devnull,
        "-f",
        ROOT / "docker-compose.yml",
        "config",
        "--format",
        "json",
    ]
    return lambda env: subprocess.run(command, env=BARE | env, capture_output=True, text=True)


def services_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(compose, secret):
    done = compose({name: value for name, value in SECRETS.items() if name != secret})
    assert done.returncode != 0
    assert secret in done.stderr


def test_only_our_own_ports_are_published_and_on_loopback(compose):
    services = services_of(compose(SECRETS))
    published = {(name, port["host_ip"]) for name, one in services.items() for port in one.get("ports", ())}
    assert published == {(name, "127.0.0.1") for name in ("api", "ingest-webhook", "ingest-email")}


def test_every_container_that_stays_is_checked_and_given_time_to_stop(compose):
    services = services_of(compose(SECRETS))
    assert set(services) == {*SERVICES, "migrate", "kafka", "postgres", "redis"}
    assert services["kafka"]["image"] == f"apache/kafka:{VERSION}"
    for name in set(services) - {"migrate"}:
        assert services[name]["healthcheck"]["test"]
        assert services[name]["stop_grace_period"] == "30s"
        assert services[name]["volumes"]


class Containers(contextlib.ExitStack):
    """The file's own services as processes, with addresses, ports and the volume's path replaced."""

    def __init__(self, services, addresses):
        super().__init__()
        self.services = services
        self.ports = {name: {"8700": free_port(), "2525": free_port()} for name in services}
        self.addresses = addresses | {
            f"127.0.0.1:{port['published']}": f"127.0.0.1:{self.ports[name][str(port['target'])]}"
            for name, service in services.items()
            for port in service.get("ports", ())
        }

    def process(self, name):
        variables = self.services[name]["environment"].items()
        env = {key: _replaced(value, self.addresses) for key, value in variables if value is not None}
        host = Process(name, env=BARE | env)
        host.command = [*COMMAND, *self._inside(name, self.services[name]["command"])]
        self.callback(host.remove)
        return host

    def is_healthy(self, name):
        kind, program, *arguments = self._inside(name, self.services[name]["healthcheck"]["test"])
        assert (kind, program) == ("CMD", "python")
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    def _inside(self, name, words):
        return [_replaced(word, {"0.0.0.0": "127.0.0.1", **self.ports[name]}) for word in words]


def _replaced(text, changes):
    return re.sub("|".join(map(re.escape, changes)), lambda found: str(changes[found[0]]), text)


def test_its_commands_and_variables_take_a_webhook_to_a_finished_run(
    compose, kafka, kafka_prefix, postgres, redis, sink, tmp_path
):
    given = {"FIRELANE_KAFKA_PREFIX": kafka_prefix, "FIRELANE_EGRESS_ALLOW": "127.0.0.1"}
    services = services_of(compose(SECRETS | given))
    addresses = {
        "kafka:9092": kafka.bootstrap,
        "postgresql://firelane@postgres:5432/firelane": postgres.new_database(),
        "redis://redis:6379/0": redis.url,
        services["runner"]["volumes"][0]["target"]: tmp_path,
    }
    with Containers(services, addresses) as containers:
        migrate = containers.process("migrate")
        migrate.prepare(*migrate.command)
        assert not containers.is_healthy("api")
        hosts = {name: containers.process(name) for name in SERVICES}
        for host in hosts.values():
            host.start()
        for name, host in hosts.items():
            eventually(lambda name=name, host=host: not host.running() or containers.is_healthy(name), 120)
            assert host.running(), host.output()

        client = Client(f"http://{containers.addresses['127.0.0.1:8700']}", SECRETS["FIRELANE_ADMIN_TOKEN"])
        target = sink.target()
        name = client.add([{"http": {"url": target.url, "body": "{{webhook.body}}"}}])
        # Large enough to pass from ingest to the runner through the blob volume.
        payload = {"text": "x" * 300_000}
        client.wait_run(client.fire(name, payload), "succeeded", timeout=60)
        assert [request.json for request in target.requests] == [payload]
        assert any(tmp_path.iterdir())
