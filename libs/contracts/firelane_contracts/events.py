"""What services tell each other: JSON with a type and a version, whose unknown fields are ignored."""

import base64
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from firelane_contracts.alerts import ToldKind
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.statuses import AutomationStatus, DidNotRunStatus, RunStatus

INLINE_BYTES = 256 * 1024
"""A larger body goes to the blob store."""
MAX_DEPTH = 3
"""Levels of automations that one cause may set off."""

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Instant = Annotated[float, Field(ge=0, lt=2**35)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Event(Part):
    type: str
    version: Literal[1] = 1

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Body(Part):
    """Bytes exactly as they arrived: in `text`, in `base64` when they are not UTF-8, or in a blob."""

    format: Literal["json", "form", "text"] = "json"
    charset: str | None = None
    size: Count = 0
    text: str | None = None
    base64: str | None = None
    blob: str | None = None

    @classmethod
    def inline(cls, data: bytes, **details: Any) -> "Body":
        try:
            return cls(size=len(data), text=data.decode(), **details)
        except UnicodeDecodeError:
            return cls(size=len(data), base64=base64.b64encode(data).decode(), **details)

    def inline_bytes(self) -> bytes:
        return base64.b64decode(self.base64) if self.base64 else (self.text or "").encode()


class Refusal(Part):
    """Why a fire is recorded without running."""

    status: DidNotRunStatus = "refused"
    reason: Annotated[str, Field(pattern=r"^[a-z_]{1,40}$")]
    detail: str
    count: Count | None = None
    """How many slots a `missed` entry stands for."""
    domain: str | None = None
    """The domain of a refused sender."""
    delivery: Id | None = None
    """The id that its run would have had. A rerun takes it, so that the sender's own retry is a repeat."""


class Fire(Event):
    """One occurrence of a trigger."""

    type: Literal["fire"] = "fire"
    id: Id
    """The id of its run."""
    definition: Id
    definition_version: Count
    name: str
    """The automation's or workflow's, for people who read the topic."""
    status: AutomationStatus = "active"
    """The automation's when the fire was accepted."""
    trigger: TriggerKind
    at: Instant
    body: Body | None = None
    """A webhook's or a Kafka record's own bytes; for a mail, an event or a table's record, JSON of it."""
    headers: dict[str, str] | None = None
    query: dict[str, str] | None = None
    digest: str | None = None
    """Of the body, when the sender chose the idempotency key and might reuse it for another."""
    blobs: list[str] | None = None
    """Blobs besides the body's that must be kept as long as the run."""
    origin: dict[str, str | int | None] | None = None
    """Where in its source it came from, such as a Kafka record's offset. Becomes `trigger` tokens."""
    slot: Instant | None = None
    timing: Literal["catch_up", "backfill"] | None = None
    passed: bool | None = None
    """The conditions were applied when it was made, to more of its record than it may carry."""
    open_sender: bool | None = None
    """The sender was let in only because the email trigger was open to anyone."""
    depth: Count | None = None
    """How many automations came before this one in its chain."""
    by: str | None = None
    """The person who started it by hand."""
    inputs: str | None = None
    """JSON: inputs that override the stored ones."""
    rerun_of: Id | None = None
    from_failed_step: bool | None = None
    """The rerun keeps the steps that succeeded in the original."""
    traceparent: str | None = None
    refusal: Refusal | None = None

    @property
    def size(self) -> int:
        return self.body.size if self.body else 0


class RunsDue(Event):
    """Runs of this definition were made ready in the database. Only hastens what a runner would find."""

    type: Literal["runs.due"] = "runs.due"
    definition: Id


class Listener(Part):
    """An automation as it stood when an event was accepted."""

    id: Id
    name: str
    version: Count
    status: AutomationStatus


class Raised(Event):
    """An event from `POST /events` or an `emit` step."""

    type: Literal["event"] = "event"
    id: Id
    """Derived from its source, name and the id that its sender gave."""
    name: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=200)]
    project: str
    shared: bool
    at: Instant
    body: Body
    """The `event` token root as JSON: `name`, `id` and `data`."""
    listeners: list[Listener]
    """Fixed on acceptance, so that neither a backlog nor a redelivery changes who runs."""
    depth: Count = 0
    traceparent: str | None = None


class Outcome(Part):
    run: Id
    definition: Id
    status: RunStatus
    at: Instant
    """When it ended."""
    reason: str | None = None
    error: str | None = None
    ours: bool | None = None
    """The fault lay with Firelane rather than the definition or its target."""
    incident: Id | None = None
    """The first failed run of the streak that this failure belongs to, or that this success ends."""
    streak: Count | None = None
    """Failures in a row, this one included."""
    domain: str | None = None
    """The domain of a refused sender."""


class RunsEnded(Event):
    """The outcomes that one transaction recorded."""

    type: Literal["runs.ended"] = "runs.ended"
    outcomes: list[Outcome]


class Notice(Event):
    """Something besides a run that people should hear of, once for each `id`."""

    type: Literal["notice"] = "notice"
    id: Id
    kind: Literal["auto_paused", "mailbox_unhealthy", "mailbox_recovered"]
    definition: Id
    at: Instant
    detail: str


class Told(Event):
    """A message for certain people, once for each `id`. Nobody else sees it."""

    type: Literal["told"] = "told"
    id: Id
    kind: ToldKind
    at: Instant
    title: str
    detail: str
    path: str
    """The console's page for it."""
    people: list[str] = []
    """User ids."""
    addresses: list[str] = []
    """Of people who have no account yet. They are mailed the link, and neither `title` nor `detail`."""
    maintainers_of: str | None = None
    """A project, whose owner and maintainers are told."""
    admins: bool = False
    definition: Id | None = None
    run: Id | None = None


class BadEvent(ValueError):
    """The record is not an event that this release can read."""


E = TypeVar("E")


class Reader(Generic[E]):
    """Decodes a topic whose events are the members of a union."""

    def __init__(self, union: Any) -> None:
        self._union = union

    @cached_property
    def _adapter(self) -> TypeAdapter[E]:
        return TypeAdapter(self._union)

    def __call__(self, data: bytes) -> E:
        try:
            return self._adapter.validate_json(data, extra="ignore")
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            place = ".".join(map(str, first["loc"]))
            raise BadEvent(f"Not a readable event: {place}{place and ': '}{first['msg']}"[:300]) from None


BY_TYPE = Field(discriminator="type")

read_fires: Reader[Fire | RunsDue] = Reader(Annotated[Fire | RunsDue, BY_TYPE])
read_events: Reader[Raised] = Reader(Annotated[Raised, BY_TYPE])
read_runs: Reader[RunsEnded | Notice | Told] = Reader(Annotated[RunsEnded | Notice | Told, BY_TYPE])
