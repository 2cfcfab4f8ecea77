"""Another app: how to sign in to it, and its actions, each a short description of an HTTP request."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.arguments import Argument
from firelane_contracts.definitions.sending import Http
from firelane_contracts.model import Model, Name, Text, Texts
from firelane_contracts.quantities import Duration
from firelane_contracts.templates import Path, paths, spelled

KEY = ("connector", "key")
ACCOUNT = ("connector", "account")
_RECIPIENTS = ("to", "cc", "bcc")


def _base(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://[^\s/@{}?#\\]+(?:/[^\s{}?#\\]*)?", url.strip()):
        raise ValueError("this must be an http:// or https:// URL with no user, query or token in it")
    return url.strip().rstrip("/")


BaseUrl = Annotated[str, Field(max_length=2000), AfterValidator(_base)]
ArgumentName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]


class SignIn(Model):
    """How the credential is sent. An OAuth access token goes the same way as a key."""

    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "Authorization"
    """The header that carries the credential."""
    prefix: str | None = None
    """Default: `Bearer ` in Authorization, and none in another header."""
    basic: bool = False
    """HTTP Basic, with the connection's `username` or else its `account`."""


class Provider(Model):
    """An app's OAuth 2 server."""

    token_url: BaseUrl | None = None
    """Where access tokens come from."""
    authorize_url: BaseUrl | None = None
    """Where a person grants access in a browser."""
    scope: str | None = None
    """The permissions to ask for, with spaces between."""
    parameters: dict[str, Text] = {}
    """More for the query of `authorize_url`."""


class Outcome(Model):
    """What an answer means, where its status does not say. The first whose condition holds counts."""

    when: Condition
    """On `connector.status`, `connector.headers`, `connector.json` and `connector.text`."""
    means: Literal["failed", "busy", "unauthorized", "unknown"] = "failed"
    """`busy` says that nothing was done, so it is tried again. After `unknown` it may have been done."""
    message: str | None = None
    """Default: the start of the answer."""
    wait: Duration | None = None
    """For `busy`, where the answer has no Retry-After."""
    until: str | None = None
    """The same as a token that holds Unix seconds."""


class ActionRequest(Http):
    url: str
    """The path below the connection's base URL."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not url.startswith("/"):
            raise ValueError("an action's url is a path that starts with /; the host is the connection's")
        return url

    @model_validator(mode="after")
    def _suits_an_action(self) -> Self:
        if given := self.given(("sign", "attachment")):
            raise ValueError(f"an action cannot use {given[0]}")
        if any(name.lower() == "host" for name in self.headers):
            raise ValueError("the host is the connection's, so an action cannot set that header")
        query = self.payload.get("query") if isinstance(self.payload, dict) else None
        if "graphql" in self.url.lower() and any(paths(query)):
            raise ValueError("a token in a GraphQL query could change the query; put it under variables")
        return self


class Action(Model):
    description: str = ""
    """Shown in lists, and to an agent that may use it."""
    arguments: dict[ArgumentName, Argument] = Field({}, max_length=100)
    """What a step can give under `with`."""
    needs_one_of: Texts = []
    """Arguments of which at least one must be given."""
    http: ActionRequest
    """`{{inputs.NAME}}` is an argument, `{{connector.key}}` the idempotency key."""
    result: Any = "{{connector.json}}"
    """What `connector.result` holds, with tokens of the answer."""
    gives_url: bool = False
    """The result is a URL, so a url field can hold it as well as a text field."""
    errors: list[Outcome] = []
    """Tried before the app's."""
    idempotent: bool = False
    """Sending it twice does no more than sending it once. Implied by a GET or by `{{connector.key}}`."""
    each: ArgumentName | None = None
    """A `phones` or `addresses` argument. One request goes to each recipient."""
    upload: Literal["body", "google"] = "body"
    """How a `file` argument is sent: as the body, or with `json` as its metadata by Google's protocol."""

    @cached_property
    def tokens(self) -> frozenset[Path]:
        """Those of its request."""
        return frozenset(paths([self.http.written(), [one.default for one in self.arguments.values()]]))

    @property
    def changes(self) -> bool:
        return self.http.changes

    @property
    def repeatable(self) -> bool:
        return self.idempotent or not self.changes or KEY in self.tokens

    @property
    def takes_file(self) -> bool:
        return bool(self.named("file"))

    def named(self, type: str) -> list[str]:
        return [name for name, argument in self.arguments.items() if argument.type == type]

    def json_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {name: argument.json_schema() for name, argument in self.arguments.items()},
            "required": [name for name, argument in self.arguments.items() if argument.required],
            "additionalProperties": False,
        }

    def mail_recipients(self, values: Mapping[str, Any], *, of_replies_too: bool = False) -> list[str]:
        """Their bare addresses. `values` are what `arguments.filled` gives."""
        names = (*_RECIPIENTS, "reply_to") if of_replies_too else _RECIPIENTS
        several = [one for name in self.named("addresses") for one in values.get(name, ())]
        single = [values[name] for name in self.named("address") if name in values and name in names]
        return [one["address"] for one in (*several, *single)]

    @model_validator(mode="after")
    def _names_only_its_own(self) -> Self:
        shapes = paths([argument.shape for argument in self.arguments.values()])
        strays = [path for path in shapes if path[0] != "item"] + [
            path
            for path in sorted({*self.tokens, *paths(self.result)})
            if not (path[0] == "connector" or (path[0] == "inputs" and self.arguments.keys() & path[1:2]))
        ]
        if strays:
            raise ValueError(f"{spelled(strays[0])} is not one of this action's arguments")
        needed = [name for argument in self.arguments.values() for name in argument.needs]
        if unknown := sorted({*self.needs_one_of, *needed} - self.arguments.keys()):
            raise ValueError(f"{unknown[0]!r} is not one of this action's arguments")
        return self

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        each = self.arguments.get(self.each or "")
        if self.each and not (
            each and each.type in ("phones", "addresses") and each.required and not each.join
        ):
            raise ValueError("each must name a required phones or addresses argument that is not joined")
        if len(self.named("file")) > 1:
            raise ValueError("an action takes at most one file")
        if self.takes_file and self.upload == "body" and self.http.given(("payload", "form", "body")):
            raise ValueError("the file is the body, so the request can have no other")
        if any("currency" not in self.arguments[name].needs for name in self.named("amount")):
            raise ValueError("an amount needs an argument named currency: add `needs: currency`")
        return self


class App(Model):
    description: str = ""
    base_url: BaseUrl | None = None
    """Without one, each connection gives its own."""
    sign_in: SignIn = Field(default_factory=SignIn)
    """How a connection's credential is sent."""
    oauth: Provider = Field(default_factory=Provider)
    """Its OAuth 2 server, for connections that name none."""
    errors: list[Outcome] = []
    """What answers mean, for all of its actions."""
    actions: dict[Name, Action] = Field(min_length=1, max_length=200)
    """What a `connector` step can ask of it."""

    @property
    def needs_account(self) -> bool:
        return any(ACCOUNT in action.tokens for action in self.actions.values())

    @model_validator(mode="after")
    def _reads_only_answers(self) -> Self:
        for rule in (*self.errors, *(rule for action in self.actions.values() for rule in action.errors)):
            for path in (*rule.when.paths(), *paths([rule.message, rule.until])):
                if path[0] != "connector":
                    raise ValueError(f"errors can only read the answer, under connector, not {spelled(path)}")
        return self
