"""Running the firelane command as a person or a script would."""

import contextlib
import json
import os
import pty
import subprocess
import termios
import uuid

from tests.harness import eventually
from tests.harness.deployment import COMMAND
from tests.servers import free_port


def fresh(prefix="cli"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def out(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def parsed(result):
    return json.loads(out(result))


def refusal(result):
    assert result.returncode in (1, 2) and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result.stderr


def curl_in(text):
    (command,) = [line for line in text.splitlines() if line.startswith("curl ")]
    return command


def paste(command, shell="sh", env=None):
    return parsed(subprocess.run([shell, "-c", command], capture_output=True, text=True, env=env, timeout=30))


class Shell:
    """A folder and an environment that know of no Firelane."""

    def __init__(self, folder, command=COMMAND, **env):
        self.folder = folder
        self.command = list(command)
        unset = ("FIRELANE_", "PYTHONPATH", "COLUMNS")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
        self.env |= {"XDG_STATE_HOME": str(folder / "state"), **env}

    def start(self, *arguments, env=None, **options):
        command = [*self.command, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env | (env or {}), **{"cwd": self.folder} | options)

    def cli(self, *arguments, env=None, **options):
        options = {"cwd": self.folder, "input": "", "capture_output": True, "text": True} | options
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.env | (env or {}), timeout=120, **options)

    @contextlib.contextmanager
    def running(self, *arguments, **options):
        """Its `stdout` and `stderr` are the files that it writes to."""
        stdout, stderr = (self.folder / fresh(name) for name in ("stdout", "stderr"))
        with stdout.open("w") as written, stderr.open("w") as logged:
            process = self.start(*arguments, stdout=written, stderr=logged, **options)
        process.stdout, process.stderr = stdout, stderr
        try:
            yield process
        finally:
            process.terminate()
            process.wait(40)

    @contextlib.contextmanager
    def up(self, *arguments, **options):
        port = free_port()
        with self.running("up", *arguments, "--port", port, "--smtp-port", free_port(), **options) as process:
            process.url = f"http://127.0.0.1:{port}"
            last_line = ("See what runs", "Add automations")
            eventually(
                lambda: process.poll() is not None or any(s in process.stdout.read_text() for s in last_line),
                timeout=120,
            )
            assert process.poll() is None, process.stderr.read_text()
            yield process

    def on_terminal(self, *arguments, columns=80, answer=None):
        """What a terminal shows. `answer` is a prompt to wait for, and what to type then."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        process = self.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
                if answer and answer[0].encode() in shown:
                    terminal.write(answer[1].encode() + b"\n")
                    answer = None
        process.wait(40)
        return shown.decode()


def shell_for(deployment, folder):
    return Shell(folder, FIRELANE_URL=deployment.url, FIRELANE_TOKEN=deployment.token)
