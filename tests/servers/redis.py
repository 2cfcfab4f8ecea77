from firelane_testing.servers import containers
from firelane_testing.servers.ports import exchange
from tests.servers.hosts import Process, has_docker
from tests.servers.requirements import find_program, missing


class Redis(containers.Redis):
    def _host(self, options):
        if has_docker():
            return super()._host(options)
        program = find_program("redis-server") or missing("Redis", "Docker or the redis-server package")
        host = Process("redis")
        host.command = [program, "--bind", "127.0.0.1", *options]
        return host

    def flush(self):
        if (answer := exchange(self.port, b"FLUSHALL\r\n")) != b"+OK\r\n":
            raise RuntimeError(f"Redis did not flush: {answer!r}")
