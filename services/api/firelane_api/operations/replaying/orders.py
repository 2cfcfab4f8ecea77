"""What a replay is asked to do, and how far it has come."""

from collections import Counter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from firelane_api.operations.forms import Moment
from firelane_contracts.model import Model, Name
from firelane_contracts.statuses import FAILED, DidNotRunStatus, FailedStatus
from firelane_platform.bus import Message

EndedStatus = Literal["succeeded", FailedStatus, "cancelled", DidNotRunStatus]
Mode = Literal["redeliver", "rerun"]
Topic = Literal["fires", "events", "runs"]
_Offset = Annotated[int, Field(ge=0, lt=2**62)]
_Statuses = Annotated[
    list[EndedStatus],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=list[EndedStatus] | EndedStatus,
    ),
]

_BATCH = 500
_BATCHES_A_SECOND = 4
_ONLY_FOR = {"rerun": ("from_failed_step", "force"), "redeliver": ("topic", "offsets")}


class Span(Model):
    partition: _Offset = 0
    first: _Offset = 0
    last: _Offset | None = None
    """Included."""


class Rerun(Model):
    from_failed_step: bool | None = None
    """Whether to keep the steps that succeeded. Default: if the run stopped after it had an effect."""
    force: bool = False
    """Also run a delivery again whose rerun has succeeded or is live, or work that was handed over."""


class NewReplay(Rerun):
    mode: Mode
    since: Moment | None = None
    """For a failed run, it goes by when that failed, and for the rest as `until` does."""
    until: Moment | None = None
    """Not included. It goes by when the run was recorded or, to redeliver, when the record was published."""
    automation: Name | None = None
    status: _Statuses | None = None
    """Default: failed, partly_failed and timed_out or, to redeliver, every record, with a run or without."""
    topic: Topic | None = None
    """Default: fires."""
    offsets: list[Span] | None = Field(None, min_length=1)
    rate: int | None = Field(None, ge=1)
    """Most a second. Default: no limit."""
    dry_run: bool = False

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for mode, fields in _ONLY_FOR.items():
            if mode != self.mode and (stray := [field for field in fields if getattr(self, field)]):
                raise ValueError(f"{stray[0]} goes with the mode {mode}, not {self.mode}")
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise ValueError("since must be before until")
        if self.offsets and len({span.partition for span in self.offsets}) < len(self.offsets):
            raise ValueError("offsets may name each partition once")
        return self


class Order(BaseModel):
    """A request, with all that could drift while it is carried out made fast."""

    mode: Mode
    by: str
    at: float
    since: float | None
    until: float
    automation: str | None
    definition: str | None
    status: list[EndedStatus]
    topic: Topic
    offsets: list[Span] | None
    rate: int | None
    from_failed_step: bool | None
    force: bool

    @classmethod
    def of(cls, request: NewReplay, by: str, definition: str | None, now: float) -> Self:
        settled = {
            # A replay never reaches what it has caused itself.
            "until": now if request.until is None else min(request.until, now),
            "status": request.status or (FAILED if request.mode == "rerun" else ()),
            "topic": request.topic or "fires",
        }
        return cls.model_validate(dict(request) | settled | {"by": by, "definition": definition, "at": now})

    @property
    def batch(self) -> int:
        return min(_BATCH, max(1, self.rate // _BATCHES_A_SECOND)) if self.rate else _BATCH


class Batch(NamedTuple):
    messages: list[Message]
    passed_over: Counter[str]
    cursor: dict[int, int]
    """The next offset of each partition that has moved. The history is one partition."""
    without_run: int = 0


class Progress(BaseModel):
    cursor: dict[int, int] = {}
    count: int = 0
    without_run: int = 0
    passed_over: dict[str, int] = {}

    def add(self, batch: Batch) -> None:
        self.cursor |= batch.cursor
        self.count += len(batch.messages)
        self.without_run += batch.without_run
        self.passed_over = dict(Counter(self.passed_over) + batch.passed_over)
