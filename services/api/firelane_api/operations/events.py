"""Raising events, from Firelane's own form or from CloudEvents."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Forbidden, NotFound, unacceptable
from firelane_contracts import ids, jsontext, topics
from firelane_contracts.definitions.steps import EventName
from firelane_contracts.entries import key_of
from firelane_contracts.model import Model, Name, Text
from firelane_contracts.raising import raise_event
from firelane_platform import tracing
from firelane_platform.bus import Message

Label = Annotated[Text, Field(min_length=1, max_length=1000)]


class NewEvent(Model):
    name: EventName
    id: Label | None = None
    """Sending the same name and id again starts nothing more. Default: a fresh id."""
    data: Any = None
    project: Name | None = None

    @property
    def source(self) -> str:
        return ""


class CloudEvent(Model):
    """CloudEvents 1.0. Its `type` is the event's name; other attributes are ignored."""

    model_config = ConfigDict(extra="ignore")

    specversion: Literal["1.0"]
    name: EventName = Field(alias="type")
    source: Label
    id: Label
    data: Any = None
    data_base64: str | None = None
    project: Name | None = None


class Accepted(TypedDict):
    id: str
    run_ids: list[str]


async def raise_all(
    context: Context, caller: Caller, events: Sequence[NewEvent | CloudEvent], project: str | None = None
) -> list[Accepted]:
    """Returns once all are durable."""
    messages = []
    accepted: list[Accepted] = []
    for event in events:
        home, id = event.project or project or caller.project, event.id or ids.fresh()
        _must_be_heard(caller, home)
        await _must_know(context, home)
        raised = await raise_event(
            context.catalog,
            context.parts.blobs,
            project=home,
            name=event.name,
            id=id,
            data=_data(event),
            source=event.source,
        )
        raised.traceparent = tracing.origin("event", raised.id, raised.at, tracing.asked_by.get())
        messages.append(Message(topics.EVENTS, raised.encode(), raised.name))
        seen = (one.id for one in raised.listeners if _may_see(context, caller, one.id))
        accepted.append({"id": id, "run_ids": [ids.derived(one, "event", raised.id) for one in seen]})
    if messages:
        await context.parts.bus.publish(messages)
    return accepted


def _must_be_heard(caller: Caller, project: str) -> None:
    caller.must_read(project, "project", project)
    if not caller.may_edit(project):
        raise Forbidden(f"Only an admin or a maintainer of {project!r} may raise an event in it.")


def _may_see(context: Context, caller: Caller, automation: str) -> bool:
    entry = context.catalog.automations.get(automation)
    return caller.may_read(entry.project) if entry else caller.is_admin


def _data(event: NewEvent | CloudEvent) -> Any:
    if jsontext.deeper_than(event.data, jsontext.MAX_DEPTH - 1):
        raise unacceptable("data", f"it is nested more than {jsontext.MAX_DEPTH - 1} levels deep")
    return event.data_base64 if isinstance(event, CloudEvent) and event.data is None else event.data


async def _must_know(context: Context, project: str) -> None:
    """Listeners are fixed on acceptance, so a catalog that is still being read would lose runs."""
    key, definitions = key_of("project", project), context.parts.definitions
    if not definitions.caught_up.is_set() or key not in context.catalog.last_seen:
        await definitions.catch_up()
    if key not in context.catalog.last_seen:
        raise NotFound("project", project)
