"""The steps that send a request or a mail."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from firelane_contracts.model import Model, Name, Statuses, Text, Texts, Use
from firelane_contracts.quantities import Duration, Size, at_most
from firelane_contracts.templates import paths

MAX_RECIPIENTS = 10

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]
Recipients = Annotated[Texts, Field(min_length=1, max_length=MAX_RECIPIENTS)]

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_BODIES = ("payload", "form", "body", "attachment")
_PUBLIC_HEADERS = ("content-type", "accept", "user-agent")


class Http(Model):
    url: str
    """Token values are percent-encoded. A lone token is the whole URL."""
    method: Method = "POST"
    headers: dict[str, Text] = {}
    """They do not follow a redirect to another origin."""
    query: dict[str, Text] = {}
    """Encoded, and added to the URL's own."""
    payload: Any = Field(None, alias="json")
    """A JSON body. A lone token keeps its JSON type."""
    form: dict[str, Text] | None = None
    """A form-encoded body."""
    body: Text | None = None
    """A raw body. `{{webhook.body}}` alone sends the bytes that were received."""
    attachment: str | None = None
    """One of the mail's or record's attachments as the body, such as `{{email.attachments.0}}`."""
    expect: Statuses = []
    """Statuses outside 2xx that count as success."""
    timeout: Duration = Duration("30s")
    """For one try, with its redirects and the answer's body."""
    max_response: Annotated[Size, at_most("25MB")] = Size("1MB")
    """After decompression, up to 25MB. A larger answer fails the step."""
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

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if len(self.given(_BODIES)) > 1:
            raise ValueError("a request takes only one of json, form, body and attachment")
        return self

    @cached_property
    def changes(self) -> bool:
        return self.method not in ("GET", "HEAD", "OPTIONS")

    @cached_property
    def private_headers(self) -> tuple[str, ...]:
        """The names that must not follow a redirect to another host: any could be a credential."""
        return tuple(name for name in self.headers if name.lower() not in _PUBLIC_HEADERS)

    @cached_property
    def body_holds_secret(self) -> bool:
        return any(path[0] == "secrets" for path in paths([self.payload, self.form, self.body]))


class Letter(Model):
    text: Text | None = None
    """The plain-text body. A mail needs this, `html` or both."""
    html: Text | None = None
    """Token values are escaped."""
    attachments: Texts = []
    """Attachments of the triggering mail or record, such as `{{email.attachments}}`."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.text is None and self.html is None:
            raise ValueError("a mail needs text or html")
        return self


class Email(Letter):
    to: Recipients
    """Up to 10 addresses. A lone token may hold a list of them."""
    subject: Text
    reply_to: str | None = None
    """One address that replies go to."""


class Compose(Email):
    mailbox: Name
    """The mailbox that sends it. Its `recipients` bound `to`."""

    def uses(self) -> Iterator[Use]:
        yield Use(("mailbox",), "mailbox", self.mailbox)
