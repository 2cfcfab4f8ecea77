"""The URLs, addresses and secrets of triggers."""

from typing import Annotated, Literal

from firelane_api.operations import automations, endpoints, mappings
from firelane_api.operations.addresses import Addresses
from firelane_api.operations.automations import Details
from firelane_api.operations.endpoints import RotatedSecret, Rotation
from firelane_api.operations.mappings import Mapped, Sample
from firelane_api.web.arguments import PAYLOAD_BYTES, TheCaller, TheContext, body
from firelane_api.web.routing import router_for

router = router_for("endpoints")

TheSample = Annotated[Sample, body(Sample, PAYLOAD_BYTES)]


@router.post("/automations/{name}/rotate-secret")
async def rotate_secret(
    context: TheContext, caller: TheCaller, name: str, rotation: Annotated[Rotation, body(Rotation)]
) -> RotatedSecret:
    """Mint a new signing secret, shown in this answer only."""
    return await endpoints.rotate_secret(context, caller, name, rotation)


@router.post("/automations/{name}/clear-secret")
async def clear_secret(context: TheContext, caller: TheCaller, name: str) -> Details:
    """Accept unsigned deliveries. Only a person in a browser may."""
    await endpoints.clear_secret(context, caller, name)
    return await automations.shown(context, caller, name)


@router.post("/automations/{name}/rotate-address")
async def rotate_address(context: TheContext, caller: TheCaller, name: str) -> Addresses:
    """Mint a new webhook URL or mail address. The old one is void at once."""
    return await endpoints.rotate_address(context, caller, name)


@router.post("/automations/{name}/webhook/{switch}")
async def switch_webhook(
    context: TheContext, caller: TheCaller, name: str, switch: Literal["on", "off"]
) -> Details:
    """While it is off, senders get 404. The URL and the secret are kept."""
    await endpoints.switch_webhook(context, caller, name, on=switch == "on")
    return await automations.shown(context, caller, name)


@router.post("/automations/{name}/open")
async def open_email(context: TheContext, caller: TheCaller, name: str) -> Details:
    """Open an email trigger to any sender. Only an admin in person may."""
    await endpoints.open_email(context, caller, name)
    return await automations.shown(context, caller, name)


@router.post("/automations/{name}/close")
async def close_email(context: TheContext, caller: TheCaller, name: str) -> Details:
    """Return an email trigger to its allowlist. One that has none is paused."""
    await endpoints.close_email(context, caller, name)
    return await automations.shown(context, caller, name)


@router.post("/automations/{name}/mapping")
async def try_saved_mapping(context: TheContext, caller: TheCaller, name: str, sample: TheSample) -> Mapped:
    """The items that a webhook makes of a sample: their count, and the first 100."""
    return await mappings.saved(context, caller, name, sample)


@router.post("/mappings/preview")
async def try_mapping(sample: TheSample) -> Mapped:
    """The same for a mapping that has not been saved."""
    return mappings.unsaved(sample)
