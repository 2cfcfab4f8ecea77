"""Running a server without Docker. It can be started again with its data, and dies with this process."""

import contextlib
import functools
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil


@functools.cache
def has_docker() -> bool:
    if os.environ.get("FIRELANE_TEST_NO_DOCKER"):
        return False
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


class Process:
    """Runs `command`, which the caller sets once it has prepared `folder`."""

    def __init__(self, name, stop_signal=signal.SIGTERM, **popen):
        self._folder = tempfile.TemporaryDirectory(prefix=f"firelane-{name}-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        self.command = []
        self._stop_signal = stop_signal
        self._popen = {"cwd": self.folder, "stdin": subprocess.DEVNULL, **popen}
        self._process = None

    @property
    def pid(self):
        return self._process.pid

    def prepare(self, *command):
        done = subprocess.run(command, capture_output=True, text=True, **self._popen)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self._process = subprocess.Popen(
                self.command, stdout=log, stderr=log, start_new_session=True, **self._popen
            )
        # The pipe closes however we die. A parent-death signal would fire when the starting thread ends.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", 'read _; kill -9 "$0"; rm -rf "$1"', str(self.pid), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def running(self):
        return self._process is not None and self._process.poll() is None

    def output(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def stop(self):
        if self.running():
            self._process.send_signal(self._stop_signal)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(20)
        self.kill()

    def kill(self):
        if self._process is None:
            return
        children = psutil.Process(self.pid).children(recursive=True) if self.running() else []
        for process in (self._watchdog, self._process, *children):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        self._watchdog.communicate()
        psutil.wait_procs(children, timeout=3)

    def remove(self):
        self.kill()
        self._folder.cleanup()
