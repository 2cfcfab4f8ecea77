"""`firelane` as a test runs it: `python -m firelane_testing.launcher CLOCK_FILE SINK_URL ARGUMENTS…`.

All that differs from production is done here, through public names. No setting turns any of it on.
"""

import dataclasses
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any
from unittest import mock

import time_machine

from firelane_platform import pacing
from firelane_testing.offset import Offset

_SPEED = 50


def _follow_clock(offset: Offset) -> None:
    """Only the wall clock moves. Leases, locks and timeouts go by others, so none runs out in a jump."""
    real = time_machine.escape_hatch.time.time_ns
    traveller = time_machine.travel(0).start()
    # Shifting each process by message would leave them in different times for a moment.
    mock.patch.object(traveller, "time_ns", lambda: real() + offset.nanoseconds).start()


def _divert_requests(sink: str) -> None:
    """To the sink, under their host's name, unless that host is named in FIRELANE_EGRESS_ALLOW."""
    from firelane_platform.egress.http import Hop, HttpClient
    from firelane_platform.egress.urls import parse_url

    exchange, origin = HttpClient.send_hop, parse_url(sink).origin
    real = {host.strip().lower() for host in os.environ["FIRELANE_EGRESS_ALLOW"].split(",")}

    async def diverted(client: HttpClient, request: Hop, *limits: Any) -> Any:
        if (host := request.url.origin.raw_host) not in real:
            url = request.url._replace(origin=origin, target=f"/{host}{request.url.target}")
            request = dataclasses.replace(request, url=url)
        return await exchange(client, request, *limits)

    mock.patch.object(HttpClient, "send_hop", diverted).start()


def _make_topics_timeless() -> None:
    """Kafka 4 refuses a record from over an hour ahead, and any version deletes those that look old."""
    from aiokafka.admin import AIOKafkaAdminClient

    create = AIOKafkaAdminClient.create_topics

    async def timeless(admin: Any, topics: list[Any]) -> Any:
        for topic in topics:
            topic.topic_configs |= {"message.timestamp.after.max.ms": str(2**63 - 1), "retention.ms": "-1"}
        return await create(admin, topics)

    mock.patch.object(AIOKafkaAdminClient, "create_topics", timeless).start()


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
        pacing.speed = _SPEED
        _divert_requests(sink)
    firelane([command, *arguments], prog_name="firelane")


if __name__ == "__main__":
    main(*sys.argv[1:])
