"""Kafka, Postgres and Redis in Docker, on free loopback ports."""

import contextlib
import struct
from collections.abc import Iterator

import asyncpg

from firelane_testing.servers.addresses import Servers, execute
from firelane_testing.servers.docker import Container
from firelane_testing.servers.ports import exchange, free_port
from firelane_testing.servers.server import Host, Server

KAFKA_VERSION = "4.4.0"
CLUSTER_ID = "ZmlyZWxhbmUtdGVzdGluZw"
# Metadata, version 1, for no topic. The count of live brokers is in bytes 8 to 12 of the answer.
_METADATA_REQUEST = struct.pack(">ihhihi", 14, 3, 1, 0, 0, 0)


@contextlib.contextmanager
def started() -> Iterator[Servers]:
    with Kafka() as kafka, Postgres() as postgres, Redis() as redis:
        yield Servers(kafka.bootstrap, postgres.url, redis.url)


class Kafka(Server):
    def __init__(self, brokers: int = 1) -> None:
        self.ports = [free_port() for _ in range(brokers)]
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._controllers = [free_port() for _ in range(brokers)]
        super().__init__(*self._hosts())

    def answers(self) -> bool:
        everyone = struct.pack(">i", len(self.ports))
        return all(exchange(port, _METADATA_REQUEST)[8:12] == everyone for port in self.ports)

    def _hosts(self) -> list[Host]:
        (port,), properties = self.ports, self._properties(0, "0.0.0.0")
        env = {f"KAFKA_{name.upper().replace('.', '_')}": str(value) for name, value in properties.items()}
        return [Container(f"apache/kafka:{KAFKA_VERSION}", port, env={"CLUSTER_ID": CLUSTER_ID, **env})]

    def _properties(self, node: int, address: str) -> dict[str, object]:
        voters = (f"{number}@127.0.0.1:{port}" for number, port in enumerate(self._controllers))
        port, controller = self.ports[node], self._controllers[node]
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "listeners": f"PLAINTEXT://{address}:{port},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
            "offsets.topic.replication.factor": min(3, len(self.ports)),
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            # A killed broker cannot register again until its old session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        }


class Postgres(Server):
    """Durability is left at its defaults."""

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        super().__init__(self._host(["-p", str(self.port), "-c", "max_connections=200"]))

    def answers(self) -> bool:
        try:
            execute(self.url, "SELECT 1")
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
            return False
        return True

    def _host(self, options: list[str]) -> Host:
        env = {"POSTGRES_HOST_AUTH_METHOD": "trust", "PGPORT": str(self.port)}
        return Container("postgres:17", self.port, ["postgres", *options], env)


class Redis(Server):
    """Keeps nothing across a restart unless `arguments` say so, as in `Redis("--appendonly", "yes")`."""

    def __init__(self, *arguments: str) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__(self._host(["--port", str(self.port), "--save", "", *arguments]))

    def answers(self) -> bool:
        return exchange(self.port, b"PING\r\n").startswith((b"+PONG", b"-NOAUTH"))

    def _host(self, options: list[str]) -> Host:
        return Container("redis:7", self.port, ["redis-server", *options])
