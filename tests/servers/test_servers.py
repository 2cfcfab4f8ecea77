import subprocess
import sys
from pathlib import Path

import psutil

from firelane_testing.servers.ports import exchange
from tests.servers import Redis, free_port

ROOT = Path(__file__).parents[2]


def test_no_port_is_handed_out_twice():
    assert len({free_port() for _ in range(50)}) == 50


def test_a_killed_server_comes_back_with_its_data():
    with Redis("--appendonly", "yes", "--appendfsync", "always") as redis:
        exchange(redis.port, b"SET kept yes\r\n")
        redis.kill()
        assert not redis.answers()
        redis.start()
        assert b"yes" in exchange(redis.port, b"GET kept\r\n")


def test_a_server_dies_with_the_process_that_started_it(redis):
    script = "from tests.servers import Redis; r = Redis().start(); print(r.pid, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([server], timeout=30)
    assert not alive
