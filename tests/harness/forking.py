"""Starting `firelane` from a process that has it loaded, which saves two seconds of CPU each time."""

import multiprocessing.connection
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.harness.preloading", __name__])
# Starting a process also polls the others, and an exit status can be read only once.
_TURN = threading.Lock()


class Forked:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, env, cwd, log, errors=None):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, env, cwd, (log, errors or log)))
        with _TURN:
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        with _TURN:
            return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout):
        if self.poll() is None:
            multiprocessing.connection.wait([self._process.sentinel], timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("firelane", timeout)
        return self.returncode


def completed(arguments, env, cwd):
    """As `subprocess.run`, with no input and the output captured as text."""
    with tempfile.NamedTemporaryFile("r") as output, tempfile.NamedTemporaryFile("r") as errors:
        process = Forked(arguments, env, cwd, output.name, errors.name)
        try:
            return subprocess.CompletedProcess(arguments, process.wait(120), output.read(), errors.read())
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)


def _run(arguments, env, cwd, outputs):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)
    sys.argv = ["firelane", *arguments]
    runpy.run_module("firelane_cli", run_name="__main__")
