import subprocess

from firelane_testing.servers import containers
from firelane_testing.servers.docker import Container
from tests.servers.hosts import Process, has_docker
from tests.servers.kafka_jars import java


class Kafka(containers.Kafka):
    """`hosts[n]` is one broker, to `kill()` or `stop()` alone; `start()` brings it back.

    `properties` add to each broker's configuration and `jvm_flags` to its command. Either of them, or more
    than one broker, means processes even where there is Docker.
    """

    def __init__(self, brokers=1, properties=None, jvm_flags=()):
        self._extra, self._jvm_flags = properties or {}, jvm_flags
        super().__init__(brokers)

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

    def _hosts(self):
        if len(self.ports) == 1 and not self._extra and not self._jvm_flags and has_docker():
            return super()._hosts()
        return [self._process(node) for node in range(len(self.ports))]

    def _process(self, node):
        command = java(*self._jvm_flags)
        host = Process("kafka")
        properties = {**self._properties(node, "127.0.0.1"), "log.dirs": host.folder / "data"}
        for name, value in self._extra.items():
            # `{}` stands for the usual value, so that a listener can be added to the usual ones.
            properties[name] = str(value).replace("{}", str(properties.get(name, "")))
        path = host.folder / "server.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        host.prepare(*command, "kafka.tools.StorageTool", "format", "-t", containers.CLUSTER_ID, "-c", path)
        host.command = [*command, "kafka.Kafka", path]
        return host
