import struct
import subprocess

from tests.servers.hosts import Container, Process, has_docker
from tests.servers.kafka_jars import VERSION, java
from tests.servers.ports import exchange, free_port
from tests.servers.server import Server

_CLUSTER_ID = "ZmlyZWxhbmUtdGVzdGluZw"
# Metadata, version 1, for no topic. The count of live brokers is in bytes 8 to 12 of the answer.
_METADATA_REQUEST = struct.pack(">ihhihi", 14, 3, 1, 0, 0, 0)


class Kafka(Server):
    """`hosts[n]` is one broker, to `kill()` or `stop()` alone; `start()` brings it back.

    `properties` add to each broker's configuration and `jvm_flags` to its command. Either of them, or more
    than one broker, means processes even where there is Docker.
    """

    def __init__(self, brokers=1, properties=None, jvm_flags=()):
        self.ports = [free_port() for _ in range(brokers)]
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._controllers = [free_port() for _ in range(brokers)]
        if brokers == 1 and not properties and not jvm_flags and has_docker():
            super().__init__(self._container())
        else:
            super().__init__(*(self._process(node, properties or {}, jvm_flags) for node in range(brokers)))

    def answers(self):
        everyone = struct.pack(">i", len(self.ports))
        return all(exchange(port, _METADATA_REQUEST)[8:12] == everyone for port in self.ports)

    def tool(self, name, *arguments) -> str:
        """Run a class such as `org.apache.kafka.tools.consumer.group.ConsumerGroupCommand` against it."""
        command = [name, *arguments]
        if "--bootstrap-server" not in arguments:
            command += ["--bootstrap-server", self.bootstrap]
        if isinstance(self.hosts[0], Container):
            status, output = self.hosts[0].execute("/opt/kafka/bin/kafka-run-class.sh", *command)
        else:
            done = subprocess.run([*java(), *command], capture_output=True, text=True, timeout=120)
            status, output = done.returncode, done.stdout + done.stderr
        if status:
            raise RuntimeError(f"{name} failed:\n{output}")
        return output

    def _properties(self, node, address):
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

    def _container(self):
        properties = self._properties(0, "0.0.0.0")
        env = {f"KAFKA_{name.upper().replace('.', '_')}": str(value) for name, value in properties.items()}
        return Container(f"apache/kafka:{VERSION}", self.ports[0], env={"CLUSTER_ID": _CLUSTER_ID, **env})

    def _process(self, node, extra, jvm_flags):
        command = java(*jvm_flags)
        host = Process("kafka")
        properties = {**self._properties(node, "127.0.0.1"), "log.dirs": host.folder / "data"}
        for name, value in extra.items():
            # `{}` stands for the usual value, so that a listener can be added to the usual ones.
            properties[name] = str(value).replace("{}", str(properties.get(name, "")))
        path = host.folder / "server.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        host.prepare(*command, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", path)
        host.command = [*command, "kafka.Kafka", path]
        return host
