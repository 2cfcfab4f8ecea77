import asyncio
import os
import pwd
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from tests.servers.hosts import Container, Process, has_docker
from tests.servers.ports import free_port
from tests.servers.requirements import find_program, missing
from tests.servers.server import Server


class Postgres(Server):
    """Durability is left at its defaults."""

    def __init__(self):
        self.port = free_port()
        self.url = self._url("postgres")
        options = ["-p", str(self.port), "-c", "max_connections=200"]
        if has_docker():
            env = {"POSTGRES_HOST_AUTH_METHOD": "trust", "PGPORT": str(self.port)}
            super().__init__(Container("postgres:17", self.port, ["postgres", *options], env))
        else:
            super().__init__(_process(options))

    def answers(self):
        try:
            self._execute("SELECT 1")
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
            return False
        return True

    def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex[:12]}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        async def execute():
            connection = await asyncpg.connect(self.url, timeout=10)
            try:
                await connection.execute(statement)
            finally:
                await connection.close()

        # The caller's thread may already be running a loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, execute()).result()


def _process(options):
    initdb = find_program("initdb", "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin")
    initdb = initdb or missing("Postgres", "Docker or the postgresql package")
    account = {}
    if os.geteuid() == 0:  # Postgres refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    # SIGTERM would wait for every client to leave.
    host = Process("postgres", signal.SIGINT, **account)
    if account:
        os.chown(host.folder, account["user"], account["group"])
    host.prepare(
        initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
    )
    host.command = [
        initdb.resolve().with_name("postgres"),
        "-D",
        "data",
        "-h",
        "127.0.0.1",
        "-k",
        "",
        *options,
    ]
    return host
