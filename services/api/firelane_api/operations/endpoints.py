"""Changing how senders reach an automation."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict
from firelane_api.operations import activation, addresses, applying, defined, settings
from firelane_api.operations.addresses import Addresses
from firelane_api.operations.forms import Time, time_of
from firelane_contracts.entries import Endpoint
from firelane_contracts.model import Model
from firelane_contracts.quantities import Duration
from firelane_store import audit, lifecycle
from firelane_store.lifecycle import AutomationState

_SIGNING = ("secret", "hmac", "token", "verify_token")

Alteration = Callable[[Connection, AutomationState, Endpoint], None]


class Rotation(Model):
    grace: Duration | None = None
    """How long the old secret still verifies. Without it the old one is void at once."""


class RotatedSecret(TypedDict):
    webhook_secret: str
    grace_until: Time | None


async def rotate_secret(context: Context, caller: Caller, name: str, rotation: Rotation) -> RotatedSecret:
    secret = addresses.new_secret()
    until = time.time() + rotation.grace.seconds if rotation.grace else None

    def rotate(_: Connection, state: AutomationState, endpoint: Endpoint) -> None:
        if not (state.trigger.webhook and state.trigger.webhook.mints_secret):
            raise Conflict(f"{name!r} has no minted secret. A stored one is changed with PUT /secrets/NAME.")
        endpoint.old_secret, endpoint.old_secret_until = endpoint.secret if until else None, until
        endpoint.secret = context.parts.vault.seal(secret)

    await _alter(context, caller, name, ("webhook",), "rotate_secret", rotate, {"grace": rotation.grace})
    return {"webhook_secret": secret, "grace_until": time_of(until)}


async def clear_secret(context: Context, caller: Caller, name: str) -> None:
    """From then on the URL is the only credential. `apply` refuses this to a token."""
    row = await context.store.read(defined.find_for, caller, "automation", name, edit=True)
    written = defined.written("automation", row.content)
    if "webhook" not in written["trigger"]:
        raise Conflict(f"This is for webhook triggers, and {name!r} has none.")
    kept = {key: value for key, value in written["trigger"]["webhook"].items() if key not in _SIGNING}
    written["trigger"]["webhook"] = kept | {"signature": "none"}
    options = applying.Options(expected={("automation", name): row.version})
    await applying.apply(context, caller, {"project": row.project, "automations": {name: written}}, options)


async def rotate_address(context: Context, caller: Caller, name: str) -> Addresses:
    """A new URL or mail address. The old one is void at once."""

    def rotate(connection: Connection, state: AutomationState, endpoint: Endpoint) -> None:
        new = addresses.new_endpoint(context.parts.vault, state.trigger, settings.load(connection))
        assert new is not None
        endpoint.lookup, endpoint.token = new.lookup, new.token

    state = await _alter(context, caller, name, ("webhook", "email"), "rotate_address", rotate)
    return addresses.shown(context.parts, state.trigger.kind, state.endpoint)


async def switch_webhook(context: Context, caller: Caller, name: str, *, on: bool) -> None:
    def switch(_: Connection, state: AutomationState, endpoint: Endpoint) -> None:
        endpoint.enabled = on

    await _alter(context, caller, name, ("webhook",), "enable_webhook" if on else "disable_webhook", switch)


async def open_email(context: Context, caller: Caller, name: str) -> None:
    caller.must_be_admin("open an email trigger to any sender")
    caller.must_be_in_person("open an email trigger to any sender")

    def open(connection: Connection, state: AutomationState, endpoint: Endpoint) -> None:
        if not settings.load(connection).open_email_triggers:
            raise Conflict("The organization's setting open_email_triggers is off.")
        for problem in activation.limits_missing(state):
            raise Conflict(f"Cannot open {name!r}: {problem.message}.")
        endpoint.open = True

    await _alter(context, caller, name, ("email",), "open", open)


async def close_email(context: Context, caller: Caller, name: str) -> None:
    def close(connection: Connection, state: AutomationState, endpoint: Endpoint) -> None:
        endpoint.open = False
        if state.status == "active" and any(activation.senders_missing(state)):
            lifecycle.move(connection, [state], "pause", caller.name, time.time())

    await _alter(context, caller, name, ("email",), "close", close)


async def _alter(
    context: Context,
    caller: Caller,
    name: str,
    kinds: tuple[str, ...],
    action: str,
    alter: Alteration,
    detail: Any = None,
) -> AutomationState:
    def work(connection: Connection) -> AutomationState:
        state = defined.automation_to_edit(connection, caller, name)
        if state.endpoint is None or state.trigger.kind not in kinds:
            raise Conflict(
                f"This is for {' and '.join(kinds)} triggers, and {name!r} has {state.trigger.kind}."
            )
        before = state.endpoint.model_copy()
        alter(connection, state, state.endpoint)
        if state.endpoint != before:
            lifecycle.save(connection, [state])
            audit.record(
                connection, caller.name, time.time(), [audit.Change(action, "automation", name, detail)]
            )
        return state

    return await context.change(work)
