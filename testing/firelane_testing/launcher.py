"""`firelane` as a test runs it: `python -m firelane_testing.launcher CLOCK_FILE SINK_URL ARGUMENTS…`.

All that differs from production is done here, from the outside, so the services have no switch for any of it.
"""

import dataclasses
import importlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any
from unittest import mock

import time_machine

from firelane_testing.offset import Offset

# Each of these pauses is real time, which a test would wait through at every instant that it steps to.
_PAUSES = [
    ("firelane_platform.bus.offsets", "_DELAY_SECONDS", 0.002, None),
    ("firelane_store.outbox", "_SWEEP_SECONDS", 0.02, ("api", "scheduler", "runner", "notifier")),
    ("firelane_scheduler.clock", "_LOOK_SECONDS", 0.02, ("scheduler",)),
    ("firelane_scheduler.failing_tables", "_LOOK_SECONDS", 0.2, ("scheduler",)),
    ("firelane_runner.dispatching", "_LOOK_SECONDS", 0.02, ("runner",)),
    ("firelane_notifier.courier", "_POLL_SECONDS", 0.2, ("notifier",)),
    ("firelane_notifier.watchman", "_TICK_SECONDS", 0.02, ("notifier",)),
    ("firelane_notifier.silence", "_REST_WHILE_SILENT", 0.1, ("notifier",)),
]


def _follow_clock(offset: Offset) -> None:
    """Only the wall clock moves. Leases, locks and timeouts go by others, so none runs out in a jump."""
    real = time_machine.escape_hatch.time.time_ns
    traveller = time_machine.travel(0).start()
    # Shifting each process by message would leave them in different times for a moment.
    mock.patch.object(traveller, "time_ns", lambda: real() + offset.nanoseconds).start()


def _hurry(service: str | None) -> None:
    for module, name, seconds, services in _PAUSES:
        if service is None or services is None or service in services:
            mock.patch.object(importlib.import_module(module), name, seconds).start()


def _divert_requests(sink: str) -> None:
    """To the sink, under their host's name, unless that host is named in FIRELANE_EGRESS_ALLOW."""
    from firelane_platform.egress.http import HttpClient
    from firelane_platform.egress.urls import parse_url

    exchange, origin = HttpClient._exchange, parse_url(sink).origin
    real = {host.strip().lower() for host in os.environ["FIRELANE_EGRESS_ALLOW"].split(",")}

    async def diverted(client: HttpClient, request: Any, *limits: Any) -> Any:
        if (host := request.url.origin.raw_host) not in real:
            url = request.url._replace(origin=origin, target=f"/{host}{request.url.target}")
            request = dataclasses.replace(request, url=url)
        return await exchange(client, request, *limits)

    mock.patch.object(HttpClient, "_exchange", diverted).start()


def _make_topics_timeless() -> None:
    """Kafka 4 refuses a record from over an hour ahead, and any version deletes those that look old."""
    from firelane_platform.bus import kafka_cluster

    usual = kafka_cluster._new_topic

    def timeless(*arguments: Any) -> Any:
        topic = usual(*arguments)
        topic.topic_configs |= {"message.timestamp.after.max.ms": str(2**63 - 1), "retention.ms": "-1"}
        return topic

    mock.patch.object(kafka_cluster, "_new_topic", timeless).start()


def _end_with(parent: int) -> None:
    """A test that is killed cannot end its processes."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main(clock_file: str, sink: str, command: str, *arguments: str) -> None:
    from firelane_cli.main import main as firelane

    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    _follow_clock(Offset(Path(clock_file)))
    if command == "migrate":
        _make_topics_timeless()
    else:
        _hurry(arguments[0] if command == "serve" else None)
        _divert_requests(sink)
    firelane([command, *arguments], prog_name="firelane")


if __name__ == "__main__":
    main(*sys.argv[1:])
