"""CPU, memory and profiles of processes, given as {name: [pid, ...]}. Children count with their parent."""

import contextlib
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil


def cpu_seconds(processes):
    # The first four are user and system time, of the process and of its children that have ended.
    return _totals(processes, lambda process: sum(process.cpu_times()[:4]))


def pss_megabytes(processes):
    return _totals(processes, lambda process: process.memory_full_info().pss / 1e6)


def rss_megabytes(processes):
    return _totals(processes, lambda process: process.memory_info().rss / 1e6)


def _totals(processes, read):
    totals = dict.fromkeys(processes, 0.0)
    for name, pids in processes.items():
        for parent in map(psutil.Process, pids):
            for process in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    totals[name] += read(process)
    return totals


@contextlib.contextmanager
def profiled(processes, folder, title):
    """Writes a file of folded stacks for each process, which speedscope and flamegraph.pl read."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [Path(sys.executable).with_name("py-spy"), "record", "--format", "raw", "--nonblocking"]
    spies = []
    for name, (pid,) in processes.items():
        file = folder / (re.sub(r"\W+", "-", f"{title} {name}") + ".txt")
        spies.append(subprocess.Popen([*command, "-p", str(pid), "-o", file], stdout=subprocess.DEVNULL))
    try:
        yield
    finally:
        for spy in spies:
            spy.send_signal(signal.SIGINT)
        for spy in spies:
            spy.wait(30)
