import os
import pwd
import signal

from firelane_testing.servers import addresses, containers
from tests.servers.hosts import Process, has_docker
from tests.servers.requirements import find_program, missing


class Postgres(containers.Postgres):
    def new_database(self) -> str:
        return addresses.new_database(self.url)

    def _host(self, options):
        return super()._host(options) if has_docker() else _process(options)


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
