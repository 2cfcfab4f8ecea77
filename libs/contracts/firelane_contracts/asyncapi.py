"""The topics as an AsyncAPI 3 document, generated from the models that read and write them."""

import inspect
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from firelane_contracts import topics
from firelane_contracts.entries import AnyEntry
from firelane_contracts.events import Event, Fire, Notice, Part, Raised, RunsDue, RunsEnded, Told
from firelane_contracts.mailboxes import MailboxState

_DEAD_LETTERS = "dead-letters"
_ABOUT = (
    "Each record is one JSON event with a `type` and a `version`, and may be delivered more than once."
    " Readers ignore fields that they do not know, and refuse an unknown type or version."
    " Times are Unix seconds."
)


# The platform writes these two and cannot import the contracts, so a test holds them to what it writes.
class OAuthTokens(Event):
    """A mailbox's latest OAuth tokens."""

    type: Literal["oauth.tokens"] = "oauth.tokens"
    sealed: str
    """Encrypted."""


class DeadLetterHeaders(Part):
    """Added to the record's own headers. Each value is UTF-8 text."""

    model_config = ConfigDict(alias_generator=lambda name: f"firelane-dead-{name}")

    topic: str
    """Where it was read, without the prefix."""
    partition: str = Field(pattern=r"^[0-9]+$")
    offset: str = Field(pattern=r"^[0-9]+$")
    published: str = Field(pattern=r"^-?[0-9.]+$")
    """The record's own time, in Unix seconds."""
    group: str
    """The consumer group that rejected it, without the prefix."""
    foreign: Literal["true", "false"]
    """Whether the topic is a Kafka trigger's rather than Firelane's."""
    cause: str
    at: str = Field(pattern=r"^[0-9.]+$")
    """When it was rejected, in Unix seconds."""


class Topic(NamedTuple):
    about: str
    events: tuple[type[Event], ...]


TOPICS = {
    topics.FIRES: Topic(
        "From the ingest services, the scheduler and the API to the runner. Fires whose order matters are"
        " keyed by workflow and concurrency key; the rest have no key.",
        (Fire, RunsDue),
    ),
    topics.EVENTS: Topic(
        "From the API and `emit` steps to the scheduler, and to runs that wait for an event.", (Raised,)
    ),
    topics.RUNS: Topic("Outcomes and notices, for the notifier.", (RunsEnded, Notice, Told)),
    topics.DEFINITIONS: Topic(
        "For every service. Each entry replaces those of its `key` that have a lower `revision`.",
        get_args(AnyEntry),
    ),
    topics.MAILBOXES: Topic(
        "Each watched folder's cursor and health, keyed by automation, and OAuth tokens under `oauth/`.",
        (MailboxState, OAuthTokens),
    ),
}


class _AsRead(GenerateJsonSchema):
    """JSON Schema draft 7, which AsyncAPI extends, for readers that ignore unknown fields."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        found.pop("additionalProperties", None)
        if issubclass(schema["cls"], Event):
            found["required"] = ["type", *found.get("required", ())]
        return found

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        found = super().tuple_schema(schema)
        return {"items" if key == "prefixItems" else key: value for key, value in found.items()}


def type_of(event: type[Event]) -> str:
    return str(event.model_fields["type"].default)


def document() -> dict[str, Any]:
    events = [event for topic in TOPICS.values() for event in topic.events]
    models: list[type[BaseModel]] = [*events, DeadLetterHeaders]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/components/schemas/{model}",
        schema_generator=_AsRead,
    )
    channels = {
        name: _channel(name, TOPICS[name].about, list(map(type_of, TOPICS[name].events)), compacted)
        for name, compacted in topics.COMPACTED_BY_NAME.items()
    }
    channels[_DEAD_LETTERS] = _channel(_DEAD_LETTERS, "Records that a consumer rejected.", ["dead-letter"])
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Firelane's topics", "version": "1", "description": _ABOUT},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": {
            f"{action}-{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name in channels
            for action in ("send", "receive")
        },
        "components": {
            "messages": {type_of(event): _message(event) for event in events} | {"dead-letter": _letter()},
            "schemas": schemas["$defs"],
        },
    }


def _channel(name: str, about: str, types: list[str], compacted: bool = False) -> dict[str, Any]:
    policy = {"cleanup.policy": ["compact" if compacted else "delete"]}
    return {
        "address": f"{{prefix}}.{name}",
        "description": about,
        "parameters": {"prefix": {"description": "FIRELANE_KAFKA_PREFIX", "default": "firelane"}},
        "messages": {type: {"$ref": f"#/components/messages/{type}"} for type in types},
        "bindings": {"kafka": {"topicConfiguration": policy, "bindingVersion": "0.5.0"}},
    }


def _message(event: type[Event]) -> dict[str, Any]:
    about = {"description": inspect.cleandoc(event.__doc__)} if event.__doc__ else {}
    return {"name": type_of(event), **about, "payload": {"$ref": f"#/components/schemas/{event.__name__}"}}


def _letter() -> dict[str, Any]:
    return {
        "name": "dead-letter",
        "description": "The rejected record's key, value and headers, unchanged unless too large to copy.",
        "contentType": "application/octet-stream",
        "headers": {"$ref": f"#/components/schemas/{DeadLetterHeaders.__name__}"},
        "payload": {"type": "string", "format": "binary"},
    }
