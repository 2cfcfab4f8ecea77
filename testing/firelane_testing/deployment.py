"""Firelane's processes: `up` on SQLite, or one for each service on Kafka, Postgres and Redis."""

import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import httpx

from firelane_cli.commands.servers import SERVICES
from firelane_testing.client import Client
from firelane_testing.servers.ports import free_port
from firelane_testing.waiting import eventually

if TYPE_CHECKING:
    from firelane_platform.database import Database

COMMAND = (sys.executable, "-m", "firelane_cli")
ADMIN = "admin@example.com"


@dataclass
class Member:
    """One process, which keeps its ports across restarts."""

    arguments: list[str]
    log: Path
    port: int = field(default_factory=free_port)
    smtp_port: int = field(default_factory=free_port)
    process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None


class Deployment(Client):
    """Without the `addresses` of servers it is embedded, and every service's name stands for the one process.

    `replicas` is the number of processes of a service, which is 1 unless given and may be 0.
    """

    def __init__(
        self,
        folder: Path,
        addresses: Mapping[str, str] | None = None,
        replicas: Mapping[str, int] | None = None,
        env: Mapping[str, str] | None = None,
        command: Sequence[str] = COMMAND,
    ) -> None:
        self.folder = folder
        self.embedded = addresses is None
        self.command = list(command)
        self.data = folder / "data"
        self.members = self._members(replicas or {})
        super().__init__(self.member("api").url, f"token-{uuid.uuid4().hex}")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FIRELANE_")}
        self.env |= {**self._settings(), **(addresses or {}), **(env or {})}

    def member(self, service: str, replica: int = 0) -> Member:
        return self.members["up", 0] if self.embedded else self.members[service, replica]

    @property
    def smtp_port(self) -> int:
        return self.member("ingest-email").smtp_port

    def __enter__(self) -> Self:
        try:
            if not self.embedded:
                log = self.folder / "migrate.log"
                assert self._launch(["migrate"], log).wait(120) == 0, log.read_text()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.signal(signal.SIGKILL, wait=True)
        self.api.close()
        self.http.close()

    def start(self, service: str | None = None, replica: int | None = None, wait: bool = True) -> None:
        """Start the chosen processes that are not running: by default all, or all of one service."""
        members = self._chosen(service, replica)
        for member in members:
            if not member.alive:
                ports = ["--port", str(member.port), "--smtp-port", str(member.smtp_port)]
                member.process = self._launch([*member.arguments, *ports], member.log)
        for member in members if wait else ():
            eventually(partial(self._is_ready, member), timeout=120)

    def signal(
        self, number: int, service: str | None = None, replica: int | None = None, wait: bool = False
    ) -> list[Member]:
        members = [member for member in self._chosen(service, replica) if member.alive]
        processes = [member.process for member in members if member.process]
        for process in processes:
            process.send_signal(number)
        for process in processes if wait else ():
            process.wait(40)
        return members

    def logs(self) -> str:
        return "".join(member.log.read_text() for member in self.members.values() if member.log.exists())

    def open_database(self) -> "Database":
        from firelane_platform.database.postgres import PostgresDatabase
        from firelane_platform.database.sqlite import SqliteDatabase

        url = self.env.get("FIRELANE_DATABASE_URL")
        return PostgresDatabase(url, 2, None) if url else SqliteDatabase(self.data / "firelane.db")

    def _launch(self, arguments: list[str], log: Path) -> subprocess.Popen[bytes]:
        with log.open("ab") as output:
            command = [*self.command, *arguments]
            return subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=output, stderr=output)

    def _members(self, replicas: Mapping[str, int]) -> dict[tuple[str, int], Member]:
        if self.embedded:
            return {("up", 0): Member(["up", "--data", str(self.data)], self.folder / "up.log")}
        return {
            (service, replica): Member(["serve", service], self.folder / f"{service}-{replica}.log")
            for service in SERVICES
            for replica in range(replicas.get(service, 1))
        }

    def _settings(self) -> dict[str, str]:
        settings = {
            "FIRELANE_ADMIN_TOKEN": self.token,
            "FIRELANE_ADMIN_EMAIL": ADMIN,
            "FIRELANE_EGRESS_ALLOW": "127.0.0.1",
            "FIRELANE_MAIL_DOMAIN": "triggers.example.com",
            "XDG_STATE_HOME": str(self.folder / "state"),
        }
        if self.embedded:
            return settings
        hooks = self.members.get(("ingest-webhook", 0), self.member("api"))
        return settings | {
            "FIRELANE_SECRET_KEY": uuid.uuid4().hex,
            "FIRELANE_BLOB_URL": str(self.folder / "blobs"),
            "FIRELANE_PUBLIC_URL": self.url,
            "FIRELANE_HOOKS_URL": hooks.url,
        }

    def _chosen(self, service: str | None, replica: int | None) -> list[Member]:
        if self.embedded or service is None:
            return list(self.members.values())
        return [
            one
            for (name, number), one in self.members.items()
            if name == service and replica in (None, number)
        ]

    def _is_ready(self, member: Member) -> bool:
        if not member.alive:
            raise RuntimeError(f"{member.arguments} exited:\n{member.log.read_text()[-4000:]}")
        try:
            response = self.http.get(f"{member.url}/readyz", timeout=10)
        except httpx.TransportError:
            return False
        assert response.status_code == 200, f"{member.arguments}: {response.text}"
        return True
