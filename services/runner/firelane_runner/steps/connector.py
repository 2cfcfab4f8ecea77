"""Runs an action of another app. Each request is a part with a checkpoint of its own, and so is the save."""

import time
from collections.abc import Mapping
from typing import Any

from firelane_contracts.apps import arguments
from firelane_contracts.definitions.apps import Action
from firelane_contracts.definitions.sending import MAX_RECIPIENTS
from firelane_contracts.progress import UNKNOWN
from firelane_contracts.templates import RenderError
from firelane_contracts.tokens import prose
from firelane_runner.agents import mail_policy
from firelane_runner.connecting import credentials
from firelane_runner.connecting.credentials import Session, Unauthorized
from firelane_runner.connecting.sending import Sending
from firelane_runner.steps import saving
from firelane_runner.steps.call import Call, StepFailed

_KEY_SECONDS = 23 * 3600
"""Stripe, Shopify and Resend each forget an idempotency key after a day."""


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.connector
    assert step is not None
    session, action = await _found(call, step.connection, step.action)
    values = arguments.filled(action, step.arguments, call.scope)
    if step.save_to:
        await saving.check(call, step.save_to, kinds=("text", "url") if action.gives_url else ("text",))
    output = await _send(call, session, action, values)
    if step.save_to:
        await _save(call, step.save_to, output)
    return output


async def run(call: Call, connection: str, action: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Run one action as parts of `call`. Nothing in `values` is read as a token. Raises StepFailed."""
    session, found = await _found(call, connection, action)
    try:
        return await _send(call, session, found, arguments.taken(found, values))
    except RenderError as error:
        raise StepFailed(str(error)) from None


async def _found(call: Call, connection: str, action: str) -> tuple[Session, Action]:
    session = await credentials.opened(call, connection)
    if action not in session.app.actions:
        raise StepFailed(arguments.unknown("action", action, session.app.actions))
    return session, session.app.actions[action]


async def _send(call: Call, session: Session, action: Action, values: dict[str, Any]) -> dict[str, Any]:
    if addressed := action.mail_recipients(values, of_replies_too=True):
        await mail_policy.check(call, addressed)
    if action.each is None:
        return await _part(call, 0, session, action, values)
    outputs, failures = [], []
    for number, recipient in enumerate(values[action.each]):
        try:
            outputs.append(await _part(call, number, session, action, values | {action.each: recipient}))
        except StepFailed as failure:
            if failure.retryable != "never" or isinstance(failure, Unauthorized):
                raise
            failures.append(f"{recipient if isinstance(recipient, str) else recipient['address']}: {failure}")
        finally:
            call.record["output"] = {"result": [one["result"] for one in outputs]}
    if failures:
        raise StepFailed(f"It went to {len(outputs)} of {len(values[action.each])}. {'; '.join(failures)}")
    return {key: [one[key] for one in outputs] for key in outputs[0]}


async def _part(
    call: Call, number: int, session: Session, action: Action, values: dict[str, Any]
) -> dict[str, Any]:
    sending = Sending(session, action, values, once=call.step.at_most_once or not action.repeatable)
    relies_on_key = action.changes and action.repeatable and not action.idempotent
    expired = relies_on_key and time.time() - call.record["started_at"] > _KEY_SECONDS
    output: dict[str, Any] = await call.walk.part(call, number, "request", _too_late if expired else sending)
    return output


async def _too_late(_: Call) -> None:
    raise StepFailed(f"{UNKNOWN}: it began too long ago for the app to know its idempotency key")


async def _save(call: Call, field: str, output: dict[str, Any]) -> None:
    result = output["result"]
    text = ", ".join(map(prose, result)) if isinstance(result, list) else prose(result)
    call.record["output"] = output
    if not text:
        raise StepFailed(f"The action was done, but the answer holds no result to save to {field!r}")
    try:
        await saving.save(call, field, text, part=MAX_RECIPIENTS)
    except StepFailed as failure:
        raise StepFailed(f"The action was done and gave {text}, but that was not saved: {failure}") from None
