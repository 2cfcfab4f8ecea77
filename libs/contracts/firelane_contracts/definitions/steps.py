"""The steps of a workflow."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from firelane_contracts.conditions import Condition
from firelane_contracts.model import Model, Name, Statuses, Text, Texts
from firelane_contracts.quantities import Duration, Size

MAX_RECIPIENTS = 10
MAX_STEPS = 500

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]
EventName = Annotated[str, Field(pattern=r"^[^\s\x00-\x1f{}]+$", max_length=200)]
Recipients = Annotated[Texts, Field(min_length=1, max_length=MAX_RECIPIENTS)]

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_BODIES = ("payload", "form", "body", "attachment")


class Http(Model):
    url: str
    method: Method = "POST"
    headers: dict[str, Text] = {}
    query: dict[str, Text] = {}
    payload: Any = Field(None, alias="json")
    """A JSON body. A lone token keeps its JSON type."""
    form: dict[str, Text] | None = None
    """A form-encoded body."""
    body: Text | None = None
    """A raw body. `{{webhook.body}}` alone sends the bytes that were received."""
    attachment: str | None = None
    """One of the mail's attachments as the body, such as `{{email.attachments.0}}`."""
    expect: Statuses = []
    """Statuses outside 2xx that count as success."""
    timeout: Duration = Duration("30s")
    max_response: Size = Size("1MB")
    sign: Name | None = None
    """The secret that signs the request as a Standard Webhook."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not url.strip().lower().startswith(("http://", "https://", "{{")):
            raise ValueError("a URL starts with http:// or https://")
        return url.strip()

    @field_validator("headers")
    @classmethod
    def _are_header_names(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name[:40]!r} is not a valid header name")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"{name} is set from the body")
        return headers

    @field_validator("max_response")
    @classmethod
    def _fits_history(cls, size: Size) -> Size:
        if size.bytes > Size("25MB").bytes:
            raise ValueError("the most is 25MB")
        return size

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if len(self.given(_BODIES)) > 1:
            raise ValueError("a request takes only one of json, form, body and attachment")
        return self


class Letter(Model):
    text: Text | None = None
    html: Text | None = None
    """Token values are escaped."""
    attachments: Texts = []
    """Attachments of the triggering mail, such as `{{email.attachments}}`."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.text is None and self.html is None:
            raise ValueError("a mail needs text or html")
        return self


class Email(Letter):
    to: Recipients
    subject: Text
    reply_to: str | None = None


class Compose(Email):
    mailbox: Name
    """The mailbox that sends it. Its `recipients` bound `to`."""


class WaitUntil(Model):
    until: Text
    """A date and time, usually a token."""


Wait = Annotated[
    Annotated[Duration, Tag("duration")] | Annotated[WaitUntil, Tag("date")],
    Discriminator(lambda value: "date" if isinstance(value, dict | WaitUntil) else "duration"),
]


class WaitForEvent(Model):
    event: EventName
    match: dict[str, Text] = {}
    """Paths in the event's data, and the values they must have."""
    timeout: Duration
    on_timeout: Literal["fail", "continue"] = "fail"


class Emit(Model):
    event: EventName
    data: Any = None


class Python(Model):
    function: Name
    """A name in the `firelane.steps` entry point group."""
    arguments: dict[str, Any] = Field({}, alias="with")


class ForEach(Model):
    items: str | list[Any]
    """A list, or a token that holds one."""
    steps: "Steps"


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
    timeout: Duration | None = None
    """For each try."""
    at_most_once: bool = False
    """After a crash in the middle of this step, fail it rather than repeat it."""

    http: Http | None = None
    log: Text | None = None
    wait: Wait | None = None
    wait_for_event: WaitForEvent | None = None
    continue_if: Condition | None = None
    for_each: ForEach | None = None
    emit: Emit | None = None
    email: Email | None = None
    reply: Letter | None = None
    """Answers the mail that fired a mailbox trigger, in its thread."""
    compose: Compose | None = None
    python: Python | None = None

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
REACH_OUT = ("http", "email", "reply", "compose", "python")
"""The kinds that act outside our database, so that all before them is committed first."""

Steps = Annotated[list[Step], Field(min_length=1, max_length=MAX_STEPS)]

Place = tuple[str | int, ...]


def walk(steps: list[Step], place: Place = ("steps",)) -> Iterator[tuple[Place, Step]]:
    """Every step in the order it first runs, with its place in the definition."""
    for number, step in enumerate(steps):
        yield (*place, number), step
        if step.for_each:
            yield from walk(step.for_each.steps, (*place, number, "for_each", "steps"))
