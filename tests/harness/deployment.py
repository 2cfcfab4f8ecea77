"""One Firelane: `up` on SQLite, or each service as its own process on Kafka, Postgres and Redis."""

import asyncio
import os
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from sqlalchemy import text

from firelane_platform.database.postgres import PostgresDatabase
from firelane_platform.database.sqlite import SqliteDatabase
from tests.harness.client import Client
from tests.harness.forking import Forked
from tests.harness.waiting import eventually
from tests.servers import Kafka, Postgres, Redis, free_port

SERVICES = ("api", "ingest-webhook", "ingest-email", "scheduler", "runner", "notifier")
COMMAND = (sys.executable, "-m", "firelane_cli")


@dataclass
class Servers:
    kafka: Kafka
    postgres: Postgres
    redis: Redis


@dataclass
class Member:
    """One process, which keeps its ports across restarts."""

    arguments: list
    log: os.PathLike
    port: int = field(default_factory=free_port)
    smtp_port: int = field(default_factory=free_port)
    process: subprocess.Popen | Forked | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None


class Deployment(Client):
    """Without `servers` it is embedded, and every service's name stands for the one process.

    `replicas` is the number of processes of a service, which is 1 unless given and may be 0.
    Processes are forked, unless a `command` is given that starts them.
    """

    def __init__(self, folder, servers=None, replicas=None, env=None, command=None):
        self.folder = folder
        self.servers = servers
        self.embedded = servers is None
        self.command = list(command or COMMAND)
        self._forks = command is None
        self.data = folder / "data"
        self.members = self._members(replicas or {})
        super().__init__(self.member("api").url, f"token-{uuid.uuid4().hex}")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FIRELANE_")}
        self.env |= self._settings() | (env or {})

    def member(self, service, replica=0):
        return self.members["up", 0] if self.embedded else self.members[service, replica]

    @property
    def smtp_port(self):
        return self.member("ingest-email").smtp_port

    def __enter__(self):
        try:
            if not self.embedded:
                log = self.folder / "migrate.log"
                assert self._launch(["migrate"], log).wait(120) == 0, log.read_text()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.api.close()
        self.http.close()

    def start(self, service=None, replica=None, wait=True):
        """Start the chosen processes that are not running: by default all, or all of one service."""
        members = self._chosen(service, replica)
        for member in members:
            if not member.alive:
                ports = ["--port", str(member.port), "--smtp-port", str(member.smtp_port)]
                member.process = self._launch([*member.arguments, *ports], member.log)
        for member in members if wait else ():
            eventually(lambda member=member: self._is_ready(member), timeout=120)

    def kill(self, service=None, replica=None):
        self.signal(signal.SIGKILL, service, replica, wait=True)

    def stop(self, service=None, replica=None):
        """SIGTERM, which must end each process cleanly."""
        for member in self.signal(signal.SIGTERM, service, replica, wait=True):
            assert member.process.returncode == 0, member.log.read_text()[-3000:]

    def signal(self, number, service=None, replica=None, wait=False):
        members = [member for member in self._chosen(service, replica) if member.alive]
        for member in members:
            member.process.send_signal(number)
        for member in members if wait else ():
            member.process.wait(40)
        return members

    def cli(self, *arguments, **options):
        env = self.env | {"FIRELANE_URL": self.url, "FIRELANE_TOKEN": self.token} | options.pop("env", {})
        options = {"cwd": self.folder, "timeout": 120, "text": True, "capture_output": True} | options
        return subprocess.run([*self.command, *map(str, arguments)], env=env, **options)

    def logs(self):
        return "".join(member.log.read_text() for member in self.members.values() if member.log.exists())

    def sql(self, statement, **parameters):
        """For what no interface offers, such as moving stored times back. Returns any rows."""

        def execute(connection):
            result = connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

        return self.transact(execute)

    def transact(self, work):
        async def run():
            url = self.env.get("FIRELANE_DATABASE_URL")
            database = PostgresDatabase(url, 2, None) if url else SqliteDatabase(self.data / "firelane.db")
            try:
                return await database.write(work)
            finally:
                await database.close()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, run()).result()

    def _launch(self, arguments, log):
        with log.open("ab") as output:
            if self._forks:
                return Forked(arguments, self.env, self.folder, log)
            command = [*self.command, *arguments]
            return subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=output, stderr=output)

    def _members(self, replicas):
        if self.embedded:
            return {("up", 0): Member(["up", "--data", str(self.data)], self.folder / "up.log")}
        return {
            (service, replica): Member(["serve", service], self.folder / f"{service}-{replica}.log")
            for service in SERVICES
            for replica in range(replicas.get(service, 1))
        }

    def _settings(self):
        settings = {
            "FIRELANE_ADMIN_TOKEN": self.token,
            "FIRELANE_ADMIN_EMAIL": "admin@example.com",
            "FIRELANE_EGRESS_ALLOW": "127.0.0.1",
            "FIRELANE_MAIL_DOMAIN": "triggers.example.com",
            "PYTHONPATH": str(Path(__file__).with_name("installed")),
            "XDG_STATE_HOME": str(self.folder / "state"),
        }
        if self.embedded:
            return settings
        hooks = self.members.get(("ingest-webhook", 0), self.member("api"))
        return settings | {
            "FIRELANE_DATABASE_URL": self.servers.postgres.new_database(),
            "FIRELANE_KAFKA_BOOTSTRAP": self.servers.kafka.bootstrap,
            "FIRELANE_KAFKA_PREFIX": f"test-{uuid.uuid4().hex[:12]}",
            "FIRELANE_REDIS_URL": self.servers.redis.url,
            "FIRELANE_SECRET_KEY": uuid.uuid4().hex,
            "FIRELANE_BLOB_URL": str(self.folder / "blobs"),
            "FIRELANE_PUBLIC_URL": self.url,
            "FIRELANE_HOOKS_URL": hooks.url,
        }

    def _chosen(self, service, replica):
        if self.embedded or service is None:
            return list(self.members.values())
        return [
            one
            for (name, number), one in self.members.items()
            if name == service and replica in (None, number)
        ]

    def _is_ready(self, member):
        if not member.alive:
            raise RuntimeError(f"{member.arguments} exited:\n{member.log.read_text()[-4000:]}")
        try:
            response = self.http.get(f"{member.url}/readyz", timeout=10)
        except httpx.TransportError:
            return False
        assert response.status_code == 200, f"{member.arguments}: {response.text}"
        return True
