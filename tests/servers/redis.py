from tests.servers.hosts import Container, Process, has_docker
from tests.servers.ports import exchange, free_port
from tests.servers.requirements import find_program, missing
from tests.servers.server import Server


class Redis(Server):
    """Keeps nothing across a restart unless `arguments` say so, as in `Redis("--appendonly", "yes")`."""

    def __init__(self, *arguments):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = ["--port", str(self.port), "--save", "", *arguments]
        if has_docker():
            host = Container("redis:7", self.port, ["redis-server", *options])
        else:
            program = find_program("redis-server") or missing("Redis", "Docker or the redis-server package")
            host = Process("redis")
            host.command = [program, "--bind", "127.0.0.1", *options]
        super().__init__(host)

    def answers(self):
        return exchange(self.port, b"PING\r\n").startswith((b"+PONG", b"-NOAUTH"))

    def flush(self):
        if (answer := exchange(self.port, b"FLUSHALL\r\n")) != b"+OK\r\n":
            raise RuntimeError(f"Redis did not flush: {answer!r}")
