"""What our tests add to the plugin's deployment: forking, killing, the CLI and SQL."""

import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import text

from firelane_testing import deployment
from firelane_testing.background import finish
from firelane_testing.deployment import COMMAND, SERVICES
from firelane_testing.servers import addresses
from tests.harness.client import Client
from tests.harness.forking import Forked, completed
from tests.servers import Kafka, Postgres, Redis

__all__ = ["COMMAND", "SERVICES", "Deployment", "Servers"]


@dataclass
class Servers:
    kafka: Kafka
    postgres: Postgres
    redis: Redis

    def settings(self):
        return addresses.settings(self.kafka.bootstrap, self.postgres.new_database(), self.redis.url)


class Deployment(deployment.Deployment, Client):
    """Processes are forked, unless a `command` is given that starts them."""

    def __init__(self, folder, servers=None, replicas=None, env=None, command=None):
        self.servers = servers
        self._forks = command is None
        env = {"PYTHONPATH": str(Path(__file__).with_name("installed"))} | (env or {})
        super().__init__(folder, servers and servers.settings(), replicas, env, command or COMMAND)

    def kill(self, service=None, replica=None):
        self.signal(signal.SIGKILL, service, replica, wait=True)

    def stop(self, service=None, replica=None):
        """SIGTERM, which must end each process cleanly."""
        for member in self.signal(signal.SIGTERM, service, replica, wait=True):
            assert member.process.returncode == 0, member.log.read_text()[-3000:]

    def cli(self, *arguments, **options):
        env = self.env | {"FIRELANE_URL": self.url, "FIRELANE_TOKEN": self.token} | options.pop("env", {})
        if self._forks and not options:
            return completed(list(map(str, arguments)), env, self.folder)
        options = {"cwd": self.folder, "timeout": 120, "text": True, "capture_output": True} | options
        return subprocess.run([*self.command, *map(str, arguments)], env=env, **options)

    def sql(self, statement, **parameters):
        """For what no interface offers, such as moving stored times back. Returns any rows."""

        def execute(connection):
            result = connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

        return self.transact(execute)

    def transact(self, work):
        async def run():
            database = self.open_database()
            try:
                return await database.write(work)
            finally:
                await database.close()

        return finish(run())

    def _launch(self, arguments, log):
        if not self._forks:
            return super()._launch(arguments, log)
        log.touch()
        return Forked(arguments, self.env, self.folder, log)
