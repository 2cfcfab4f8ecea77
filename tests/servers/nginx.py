from firelane_testing.servers.ports import exchange
from firelane_testing.servers.server import Server
from tests.servers.hosts import Process
from tests.servers.requirements import find_program, missing

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Server):
    """`http` is the inside of its http block, and listens on `port`."""

    def __init__(self, http, port):
        self.port = port
        program = find_program("nginx") or missing("nginx", "the nginx-light package")
        host = Process("nginx")
        self.access_log = host.folder / "access.log"
        paths = "".join(f"{name}_temp_path {name};" for name in _TEMPORARY)
        (host.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
            f"http {{ access_log access.log; {paths}\n{http}}}"
        )
        host.command = [program, "-p", host.folder, "-c", "nginx.conf", "-e", "stderr"]
        super().__init__(host)

    def answers(self):
        return exchange(self.port, b"GET / HTTP/1.0\r\n\r\n").startswith(b"HTTP")
