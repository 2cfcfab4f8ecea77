"""When a schedule fires."""

import time
from itertools import islice

from pydantic import Field
from typing_extensions import TypedDict

from firelane_api.operations.forms import Moment, Time
from firelane_contracts import schedules
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.moments import rfc3339

_LAST_WRITABLE = 253_402_300_799  # RFC 3339 ends with the year 9999


class PreviewRequest(Schedule):
    after: Moment | None = None
    """Default: now."""
    count: int = Field(5, ge=1, le=1000)


class Preview(TypedDict):
    times: list[Time]
    description: str


def next_times(schedule: Schedule, after: float, count: int) -> list[str]:
    return [
        rfc3339(slot) for slot in islice(schedules.slots(schedule.calendar, after, _LAST_WRITABLE), count)
    ]


def preview(request: PreviewRequest) -> Preview:
    after = time.time() if request.after is None else request.after
    return {"times": next_times(request, after, request.count), "description": request.calendar.describe()}
