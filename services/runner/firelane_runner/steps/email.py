"""Sends a mail."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from firelane_contracts import ids
from firelane_contracts.definitions.sending import MAX_RECIPIENTS, Letter
from firelane_platform.mail import MailClient, MailFailed, MailNotSent, MailOutcomeUnknown, compose
from firelane_runner.steps import attachments
from firelane_runner.steps.call import Call, StepFailed

_TIMEOUT_SECONDS = 120


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.email
    assert step is not None
    reply_to = step.reply_to and call.scope.required(step.reply_to, "reply_to")
    return await send(
        call, call.tools.mail, step, recipients(call, step.to), call.scope.text(step.subject), reply_to
    )


def recipients(call: Call, templates: Sequence[str]) -> list[str]:
    """A lone token may hold a list of addresses."""
    found: list[str] = []
    for template in templates:
        value = call.scope.value(template)
        found += (
            map(str, value) if isinstance(value, list) else [call.scope.required(template, "a recipient")]
        )
    if not 0 < len(found) <= MAX_RECIPIENTS:
        raise StepFailed(f"A mail goes to between 1 and {MAX_RECIPIENTS} recipients, not {len(found)}")
    return found


async def send(
    call: Call,
    client: MailClient,
    letter: Letter,
    to: list[str],
    subject: str,
    reply_to: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    domain = client.sender.rpartition("@")[2].rstrip("> ")
    message_id = f"<{ids.derived(call.key)}@{domain if domain.isascii() else 'firelane.invalid'}>"
    files = [one for template in letter.attachments for one in await attachments.load(call, template)]
    try:
        message = await asyncio.to_thread(
            compose,
            sender=client.sender,
            to=to,
            subject=subject,
            text=call.scope.text(letter.text or ""),
            html=letter.html and call.scope.html(letter.html),
            reply_to=reply_to,
            message_id=message_id,
            headers={"X-Firelane-Depth": str((call.run.fire.depth or 0) + 1), **(headers or {})},
            attachments=files,
        )
        async with asyncio.timeout(call.timeout(_TIMEOUT_SECONDS)):
            refused = await client.send(message)
    except MailNotSent as failure:
        raise StepFailed(str(failure), "not_processed") from None
    except (MailOutcomeUnknown, TimeoutError) as failure:
        raise StepFailed(f"Outcome unknown: {str(failure) or 'the mail timed out'}", "any_failure") from None
    except (MailFailed, ValueError) as failure:
        raise StepFailed(str(failure)) from None
    call.record["effect"] = True
    output = {"message_id": message_id, "to": to, "refused": refused}
    if refused:
        call.record["output"] = output
        reasons = "; ".join(f"{address}: {reason}" for address, reason in refused.items())
        raise StepFailed(f"The mail went to the others, but not to {reasons}")
    return output
