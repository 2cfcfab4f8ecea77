"""What is recorded of each step of a run."""

from typing import Any, Literal, NotRequired, TypedDict

from firelane_contracts import jsontext

StepStatus = Literal["running", "waiting", "succeeded", "failed", "skipped", "cancelled"]

UNKNOWN = "Outcome unknown"
"""In the error of a step that may have had its effect, and that a repeat could give twice."""


class StepRecord(TypedDict):
    """Stored as JSON under its path: `2` is the third step, `2.7.0` the first step of its eighth item.

    When the trigger maps a payload to items, all the steps are inside a `for_each` at `0`.
    """

    id: str | None
    kind: str
    status: StepStatus
    attempts: int
    started_at: float
    duration: NotRequired[float]
    """Seconds from the first try to the end."""
    output: NotRequired[Any]
    sealed: NotRequired[str]
    """The output as it really was, in encrypted JSON, when `output` has a secret masked."""
    error: NotRequired[str]
    log: NotRequired[list[str]]
    until: NotRequired[float]
    """When a waiting step goes on."""
    stops: NotRequired[bool]
    """The steps after this one are left out."""
    effect: NotRequired[bool]
    """It, or a step inside it, changed something outside the run."""
    committed: NotRequired[bool]
    """What it wrote to the database committed with this record."""
    kept: NotRequired[bool]
    """A rerun took it over from an earlier run, and did not repeat it."""
    heard: NotRequired[list[str]]
    """The events that it, or a step inside it, waited for and got."""


def order(path: str) -> tuple[int, ...]:
    return tuple(map(int, path.split(".")))


def read(data: bytes) -> StepRecord:
    """An output keeps its exact decimals, while our own times are floats again."""
    record: StepRecord = jsontext.loads(data, ours=True)
    for key in ("started_at", "duration", "until"):
        if key in record:
            record[key] = float(record[key])
    return record
