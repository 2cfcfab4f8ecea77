"""Hands jobs to printing processes, which start when they are needed and end when they are idle."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from firelane_platform.printing import jobs, needs
from firelane_platform.printing.jobs import Job, Printed, PrintFailed

_MOST_JOBS = 50
"""For one process, since the C libraries keep some of what each job loads."""
# What finds Python, libraries and fonts. No credential goes along.
_INHERITED = ("PATH", "HOME", "LANG", "LC_", "PYTHON", "FONTCONFIG_", "XDG_", "LD_LIBRARY_PATH", "DYLD_")


class Press:
    def __init__(self, processes: int, idle_seconds: float = 60) -> None:
        self._turns = asyncio.Semaphore(processes)
        self._idle_seconds = idle_seconds
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def print(self, job: Job) -> Printed:
        """Raises PrintFailed. The wait for a free process is not part of the job's time."""
        if missing := await asyncio.to_thread(needs.lacking):
            raise PrintFailed(f"Nothing can be printed: {missing}")
        async with self._turns:
            process = self._take()
            try:
                answer = await process.ask(job)
            except BaseException:
                process.end()
                raise
            self._put_back(process)
        if "error" in answer:
            raise PrintFailed(answer["error"])
        return Printed(**answer)

    def _take(self) -> "_Process":
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.is_alive():
                return process
            process.end()
        try:
            return _Process()
        except OSError as error:
            raise PrintFailed(f"The printing process did not start: {error}") from None

    def _put_back(self, process: "_Process") -> None:
        def retire() -> None:
            del self._idle[process]
            process.end()

        if process.jobs < _MOST_JOBS:
            self._idle[process] = asyncio.get_running_loop().call_later(self._idle_seconds, retire)
        else:
            process.end()


class _Process:
    def __init__(self) -> None:
        self.jobs = 0
        self._folder = tempfile.mkdtemp(prefix="firelane-print-")
        inherited = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        # In a session of its own, so that Ctrl-C lets the job in hand finish.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=inherited,
            start_new_session=True,
        )

    def is_alive(self) -> bool:
        return self._child.poll() is None

    async def ask(self, job: Job) -> Any:
        self.jobs += 1
        try:
            answer = await asyncio.wait_for(asyncio.to_thread(self._exchange, job), job.seconds)
        except TimeoutError:
            raise PrintFailed(f"Printing took more than {job.seconds:.3g} seconds") from None
        if answer is None:
            raise PrintFailed(
                f"The printing process stopped, most likely at its limit of {job.memory >> 20} MB of memory"
            )
        return answer

    def end(self) -> None:
        self._child.kill()
        asyncio.get_running_loop().run_in_executor(None, self._clear_away)

    def _exchange(self, job: Job) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            jobs.send(self._child.stdin, vars(job))
        except BrokenPipeError:
            return None
        return jobs.receive(self._child.stdout)

    def _clear_away(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._child:
            self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
