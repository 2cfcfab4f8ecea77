"""Trying a webhook's `items` mapping on a sample."""

from typing import Any

from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, unacceptable
from firelane_api.operations import defined
from firelane_contracts.definitions.webhook import Items
from firelane_contracts.model import Model

_SHOWN = 100


class Sample(Model):
    payload: Any
    items: Items | None = None
    """The mapping to try. Default: the automation's own."""


class Mapped(TypedDict):
    count: int
    items: list[Any]


def unsaved(sample: Sample) -> Mapped:
    if sample.items is None:
        raise unacceptable("items", "give the mapping to try")
    return _mapped(sample.items, sample.payload)


async def saved(context: Context, caller: Caller, name: str, sample: Sample) -> Mapped:
    state = await context.store.read(defined.automation, name, lock=False)
    caller.must_read(state.plan.project, "automation", name)
    webhook = state.trigger.webhook
    mapping = sample.items or (webhook.items if webhook else None)
    if mapping is None:
        raise Conflict(f"{name!r} has no webhook that maps items.")
    return _mapped(mapping, sample.payload)


def _mapped(mapping: Items, payload: Any) -> Mapped:
    try:
        items = mapping.of(payload)
    except ValueError as error:
        raise unacceptable("payload", str(error)) from None
    return {"count": len(items), "items": items[:_SHOWN]}
