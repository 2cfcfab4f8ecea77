"""The processes of a peer, whose programs are in `bench/peers`."""

import contextlib
import os
import secrets
import sys
from pathlib import Path

from bench.load import Door
from firelane_testing.servers.ports import exchange
from tests.harness import eventually
from tests.servers import free_port
from tests.servers.hosts import Process


class Peer(contextlib.ExitStack):
    def __init__(self, rig):
        super().__init__()
        self.rig = rig
        self.env = {"BENCH_SECRET": secrets.token_hex(32), "BENCH_SINK": rig.sink.url}
        self.tuning, self.best = None, {}
        """The set-up in use, and the fastest of each group that was tried."""
        self._roles, self._ports = {}, []
        self.callback(lambda: self.end(*self._roles))

    def offer(self, job):
        return [Door(self._ports, f"/{job.manner}/{job.steps}", self.env["BENCH_SECRET"])]

    def spawn(self, role, *arguments, **env):
        env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), **self.env, **env}
        host = Process("peer", env=env)
        host.command = [sys.executable, "-m", *map(str, arguments)]
        host.start()
        self._roles.setdefault(role, []).append(host)
        return host

    def serve(self, role, module, count=1, **env):
        """Start `count` processes of the ASGI application in `module`, each on its own port."""
        self._ports[:] = [free_port() for _ in range(count)]
        options = ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--no-proxy-headers"]
        for port in self._ports:
            application = ["uvicorn", f"bench.peers.{module}:front", "--port", port, "--no-server-header"]
            self.spawn(role, *application, *options, BENCH_PROCESS=str(port), **env)
            self.wait_for(lambda port=port: exchange(port, b"GET / HTTP/1.1\r\nhost: bench\r\n\r\n"))

    def wait_for(self, ready):
        def probe():
            if not all(host.running() for host in self._hosts()):
                raise RuntimeError(f"A process of the peer has ended:\n{self.logs()[-3000:]}")
            return ready()

        eventually(probe, timeout=120)

    def end(self, *roles):
        for role in roles:
            for host in self._roles.pop(role, ()):
                host.remove()

    def processes(self):
        return {role: [host.pid for host in hosts] for role, hosts in self._roles.items()}

    def logs(self):
        return "".join(host.output() for host in self._hosts())

    def _hosts(self):
        return [host for hosts in self._roles.values() for host in hosts]
