"""Sends mail as a mailbox: `reply` in the thread of the mail that fired, or `compose` a new one."""

import asyncio
import re
import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from firelane_contracts import rendering, replies
from firelane_contracts.catalog import MissingSecret
from firelane_contracts.credentials import spellings
from firelane_contracts.definitions.mailbox import is_listed
from firelane_contracts.entries import MailboxEntry
from firelane_contracts.rendering import Mail
from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.egress.dialing import trusting
from firelane_platform.mail import Attachment
from firelane_platform.mail.composing import parse_mailbox
from firelane_platform.mail.guarded import Account, GuardedMailClient
from firelane_platform.oauth import AccessTokens, GrantRefused, NoToken
from firelane_platform.outage import Unavailable
from firelane_platform.vault import WrongKey
from firelane_runner import secrecy
from firelane_runner.steps import email
from firelane_runner.steps.call import Call, StepFailed

_REPLIES_A_DAY = 100
"""To one unlisted address. It bounds a forged From, and a loop with a robot that does not mark its mail."""
_DAY = 86400
_MOST_REFERENCES = 20
_MESSAGE_ID = re.compile(r"(?!.*=\?)<[!-;=?-~]{1,250}>")


async def compose(call: Call) -> dict[str, Any]:
    step = call.step.compose
    assert step is not None
    return await send(call, step.mailbox, rendering.mail(step, call.scope), await email.files_of(call, step))


async def send(call: Call, mailbox: str, mail: Mail, files: Sequence[Attachment] = ()) -> dict[str, Any]:
    """Send `mail` as it is from the named mailbox, whose `recipients` bound whom it may go to."""
    entry = _mailbox(call, mailbox)
    for address in map(_address, mail.to):
        if not is_listed(address, entry.mailbox.recipients):
            raise StepFailed(f"{address} is not among the recipients of the mailbox {entry.name!r}")
    return await _send(call, entry, mail, files, {})


async def reply(call: Call) -> dict[str, Any]:
    letter, fire = call.step.reply, call.run.fire
    assert letter is not None and call.run.roots is not None
    origin = fire.origin or {}
    if fire.trigger != "mailbox" or "mailbox" not in origin:
        raise StepFailed("There is nothing to reply to: no mail from a mailbox started this run")
    entry, mail = _mailbox(call, str(origin["mailbox"])), call.run.roots.payload
    if cause := replies.why_not(mail, origin, entry.mailbox):
        call.log(f"No reply was sent, because {cause}.")
        return {"sent": False, "reason": cause}
    to = _address(replies.addressee(mail, entry.mailbox))
    await _count_reply(call, entry, to)
    subject = replies.subject(mail)
    answer, files = rendering.letter(letter, call.scope, [to], subject), await email.files_of(call, letter)
    return {"sent": True, **await _send(call, entry, answer, files, _thread_headers(mail))}


async def _count_reply(call: Call, entry: MailboxEntry, to: str) -> None:
    coordination, name = call.tools.parts.coordination, f"replies/{entry.id}/{to.lower()}"
    if is_listed(to, entry.mailbox.recipients) or await coordination.recall(f"reply/{call.key}"):
        return
    if not (await coordination.take(name, _REPLIES_A_DAY, _DAY)).allowed:
        raise StepFailed(
            f"{to} has had {_REPLIES_A_DAY} replies in a day, which looks like a loop or a forged sender."
            f" To lift the limit, add it to the recipients of the mailbox {entry.name!r}."
        )
    coordination.remember(f"reply/{call.key}", "counted", _DAY)


def _thread_headers(mail: Mapping[str, Any]) -> dict[str, str]:
    parent = mail["message_id"] or ""
    thread = [one for one in dict.fromkeys([*mail["references"], parent]) if _MESSAGE_ID.fullmatch(one)]
    del thread[1 : -(_MOST_REFERENCES - 1)]
    headers = {
        "In-Reply-To": parent if parent in thread else "",
        "References": " ".join(thread),
        "Auto-Submitted": "auto-replied",
    }
    return {name: value for name, value in headers.items() if value}


def _mailbox(call: Call, name: str) -> MailboxEntry:
    if (entry := call.tools.catalog.mailbox(name, call.run.plan.project)) is None:
        raise StepFailed(f"The project {call.run.plan.project!r} has no mailbox named {name!r}")
    return entry


def _address(recipient: str) -> str:
    try:
        return parse_mailbox(recipient)[1]
    except ValueError as error:
        raise StepFailed(str(error)) from None


async def _send(
    call: Call,
    entry: MailboxEntry,
    mail: Mail,
    files: Sequence[Attachment],
    headers: Mapping[str, str],
) -> dict[str, Any]:
    mailbox, tools = entry.mailbox, call.tools
    tokens = tools.access_tokens
    account = await _account(call, entry, tokens)
    policy = EgressPolicy(tools.parts.settings.egress_allow)
    client = GuardedMailClient(account, mailbox.sender, policy, mailbox.timeout.seconds)
    try:
        return await email.send(call, mail, files, client, headers)
    except StepFailed as failure:
        # The server's own words are quoted, and it may repeat what it was sent.
        message = secrecy.masked(str(failure), spellings([account.credential]))
        if account.oauth and client.sign_in_refused:
            tokens.reject(account.credential)
            raise StepFailed(message, "not_processed") from None
        raise StepFailed(message, failure.retryable) from None


async def _account(call: Call, entry: MailboxEntry, tokens: AccessTokens) -> Account:
    mailbox = entry.mailbox
    if (smtp := mailbox.smtp) is None:
        raise StepFailed(f"The mailbox {entry.name!r} cannot send: it has no `smtp`")
    oauth = None if smtp.secret else mailbox.oauth
    try:
        secrets = call.tools.catalog.secrets_of(entry, call.tools.parts.vault.open)
        tls = await asyncio.to_thread(trusting, mailbox.ca)
        if oauth:
            credential = await tokens.get(oauth.token_url, oauth.fields(secrets), tls)
        else:
            credential = secrets[smtp.secret or mailbox.secret or ""]
    except ssl.SSLError:
        raise StepFailed(f"The ca of the mailbox {entry.name!r} holds no readable certificate") from None
    except (MissingSecret, WrongKey, GrantRefused) as error:
        raise StepFailed(str(error)) from None
    except (NoToken, Unavailable) as error:
        raise StepFailed(str(error), "not_processed") from None
    username = smtp.username or mailbox.username
    return Account(smtp.host, smtp.effective_port, smtp.starttls, tls, username, credential, bool(oauth))
