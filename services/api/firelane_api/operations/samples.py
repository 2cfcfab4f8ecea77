"""A payload that a person supplies, in the form that its trigger would have brought it."""

from typing import Any

from firelane_api.errors import unacceptable
from firelane_contracts import ids, jsontext, payloads
from firelane_contracts.body_formats import recognise
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.events import Body


def as_fired(trigger: Trigger, data: bytes, body: Body) -> tuple[bytes, Any]:
    """The bytes for the fire and their parsed value. For an event, the sample is its `data`."""
    if trigger.schedule or trigger.manual:
        raise unacceptable("payload", f"a {trigger.kind} trigger has no payload; give inputs instead")
    if trigger.watched:
        raise unacceptable("payload", f"a {trigger.kind} trigger takes no payload; change the table instead")
    try:
        value = payloads.parse(data, body)
        if trigger.event:
            data = jsontext.dumps({"name": trigger.event.name, "id": ids.fresh(), "data": value})
            value = jsontext.loads(data)
    except (payloads.BadPayload, jsontext.BadJson) as error:
        raise unacceptable("payload", str(error)) from None
    if (trigger.email or trigger.mailbox) and not isinstance(value, dict):
        raise unacceptable("payload", "give a mail as an object with from, subject, text and so on")
    return data, value


def form_of(data: bytes, content_type: str) -> Body:
    try:
        return recognise(data, content_type)[0]
    except payloads.BadPayload as error:
        raise unacceptable("payload", str(error)) from None
