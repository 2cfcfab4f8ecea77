"""Sends a mail."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from firelane_contracts import ids, rendering
from firelane_contracts.definitions.sending import Letter
from firelane_contracts.progress import UNKNOWN
from firelane_contracts.rendering import Mail
from firelane_platform.mail import (
    Attachment,
    MailClient,
    MailFailed,
    MailNotSent,
    MailOutcomeUnknown,
    compose,
)
from firelane_runner.agents import mail_policy
from firelane_runner.steps import attachments
from firelane_runner.steps.call import Call, StepFailed

_TIMEOUT_SECONDS = 120


async def perform(call: Call) -> dict[str, Any]:
    step = call.step.email
    assert step is not None
    return await send(call, rendering.mail(step, call.scope), await files_of(call, step))


async def files_of(call: Call, letter: Letter) -> list[Attachment]:
    return [one for template in letter.attachments for one in await attachments.load(call, template)]


async def send(
    call: Call,
    mail: Mail,
    files: Sequence[Attachment] = (),
    client: MailClient | None = None,
    headers: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Send `mail` as it is, through the organization's server unless `client` is another."""
    await mail_policy.check(call, mail.addressed)
    client = client or call.tools.mail
    domain = client.sender.rpartition("@")[2].rstrip("> ")
    message_id = f"<{ids.derived(call.key)}@{domain if domain.isascii() else 'firelane.invalid'}>"
    try:
        message = await asyncio.to_thread(
            compose,
            sender=client.sender,
            to=mail.to,
            subject=mail.subject,
            text=mail.text,
            html=mail.html,
            reply_to=mail.reply_to,
            message_id=message_id,
            headers={"X-Firelane-Depth": str((call.run.fire.depth or 0) + 1), **(headers or {})},
            attachments=files,
        )
        async with asyncio.timeout(call.timeout(_TIMEOUT_SECONDS)):
            refused = await client.send(message)
    except MailNotSent as failure:
        raise StepFailed(str(failure), "not_processed") from None
    except (MailOutcomeUnknown, TimeoutError) as failure:
        raise StepFailed(f"{UNKNOWN}: {str(failure) or 'the mail timed out'}", "any_failure") from None
    except (MailFailed, ValueError) as failure:
        raise StepFailed(str(failure)) from None
    call.record["effect"] = True
    output = {"message_id": message_id, "to": mail.to, "refused": refused}
    if refused:
        call.record["output"] = output
        reasons = "; ".join(f"{address}: {reason}" for address, reason in refused.items())
        raise StepFailed(f"The mail went to the others, but not to {reasons}")
    return output
