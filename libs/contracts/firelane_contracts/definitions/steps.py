"""The steps of a workflow."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.ai import Ai, HandOver
from firelane_contracts.definitions.approval import Approval
from firelane_contracts.definitions.connections import Connector
from firelane_contracts.definitions.printing import Pdf
from firelane_contracts.definitions.records import CreateRecord, FindRecords, UpdateRecord
from firelane_contracts.definitions.sending import Compose, Email, Http, Letter
from firelane_contracts.model import Model, Name, Place, Text
from firelane_contracts.quantities import Duration

MAX_STEPS = 500

EventName = Annotated[str, Field(pattern=r"^[^\s\x00-\x1f{}]+$", max_length=200)]


class WaitUntil(Model):
    until: Text
    """A date and time, usually a token."""


Wait = Annotated[
    Annotated[Duration, Tag("duration")] | Annotated[WaitUntil, Tag("date")],
    Discriminator(lambda value: "date" if isinstance(value, dict | WaitUntil) else "duration"),
]


class WaitForEvent(Model):
    event: EventName
    """The event's name."""
    match: dict[str, Text] = {}
    """Paths in the event's data, and the values they must have."""
    timeout: Duration
    """Counts from when the step is reached."""
    on_timeout: Literal["fail", "continue"] = "fail"
    """`continue` goes on, with the output `{timed_out: true}`."""


class Emit(Model):
    event: EventName
    """The event's name."""
    data: Any = None
    """Any JSON, with tokens. Listeners read it as `event.data`."""


class Python(Model):
    function: Name
    """A name in the `firelane.steps` entry point group."""
    arguments: dict[str, Any] = Field({}, alias="with")
    """The function's keyword arguments, with tokens."""


class ForEach(Model):
    items: str | list[Any]
    """A list, or a token that holds one."""
    steps: "Steps"
    """Run for one item after another, which is `item` in them."""


class Retry(Model):
    attempts: int = Field(3, ge=1, le=100)
    """Tries in all, the first included."""
    backoff: Duration = Duration("1s")
    """The delay before the second try. It doubles for each further one."""
    max_backoff: Duration = Duration("10m")
    """The longest delay, whatever `Retry-After` asks for."""
    on: Literal["not_processed", "any_failure"] = "not_processed"
    """`any_failure` also retries timeouts and error answers, which the target may have acted on."""


class Step(Model):
    id: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")] | None = None
    """Makes the output available as `steps.ID`."""
    retry: Retry = Retry()
    """When and how often a failed try is repeated."""
    timeout: Duration | None = None
    """For each try."""
    at_most_once: bool = False
    """After a crash in the middle of this step, fail it rather than repeat it."""

    http: Http | None = None
    """Makes a request."""
    log: Text | None = None
    """Writes a line to the history."""
    wait: Wait | None = None
    """Goes on after a duration, or at a date."""
    wait_for_event: WaitForEvent | None = None
    """Goes on when a matching event is heard."""
    continue_if: Condition | None = None
    """Ends the run, as succeeded, unless this holds."""
    for_each: ForEach | None = None
    """Does its steps for each item of a list."""
    emit: Emit | None = None
    """Raises an event."""
    email: Email | None = None
    """Sends a mail through the organization's server."""
    reply: Letter | None = None
    """Answers the mail that fired a mailbox trigger, in its thread."""
    compose: Compose | None = None
    """Sends a mail from a mailbox."""
    python: Python | None = None
    """Calls a function that is installed beside the runner."""
    approval: Approval | None = None
    """Waits until a person decides."""
    create_record: CreateRecord | None = None
    """Adds a record to a table."""
    update_record: UpdateRecord | None = None
    """Sets, increases or decreases fields of records."""
    find_records: FindRecords | None = None
    """Searches a table."""
    ai: Ai | None = None
    """Asks a model."""
    agent: HandOver | None = None
    """Hands a task to an agent, and waits for its answer."""
    connector: Connector | None = None
    """Runs an action of another app."""
    pdf: Pdf | None = None
    """Prints a template, to save or to mail."""

    @cached_property
    def kind(self) -> str:
        return self.only_one_of(KINDS, "a step")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.kind not in REACH_OUT and (idle := sorted(self.model_fields_set & set(_FOR_EFFECTS))):
            raise ValueError(f"{idle[0]} does nothing beside {self.kind}: it is for {', '.join(REACH_OUT)}")
        if self.at_most_once and self.retry.on == "any_failure":
            raise ValueError(
                "at_most_once cannot retry on any_failure: the failed try may have had its effect"
            )
        return self


_FOR_EFFECTS = ("retry", "timeout", "at_most_once")
KINDS = tuple(name for name in Step.model_fields if name not in ("id", *_FOR_EFFECTS))
REACH_OUT = ("http", "email", "reply", "compose", "python", "ai", "agent", "connector", "pdf")
"""The kinds that act outside our database, so that all before them is committed first."""

Steps = Annotated[list[Step], Field(min_length=1, max_length=MAX_STEPS)]

RESULT_ROOTS = {"approval": "approval", "find_records": "found", "ai": "ai", "connector": "connector"}
"""By kind of step: the token root that holds the output of the latest one."""


def walk(steps: list[Step], place: Place = ("steps",)) -> Iterator[tuple[Place, Step]]:
    """Every step in the order it first runs, with its place in the definition."""
    for number, step in enumerate(steps):
        yield (*place, number), step
        if step.for_each:
            yield from walk(step.for_each.steps, (*place, number, "for_each", "steps"))
