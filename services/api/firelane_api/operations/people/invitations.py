"""Inviting people, and letting them choose a new password."""

import asyncio
import logging
import time

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller, Role
from firelane_api.context import Context
from firelane_api.errors import Conflict, Forbidden
from firelane_api.operations.defined import take_turn
from firelane_api.operations.people import accounts, directory, links
from firelane_api.operations.people.accounts import Address
from firelane_api.operations.people.links import Purpose
from firelane_contracts import ids
from firelane_contracts.model import Model
from firelane_platform.mail import MailClient, MailFailed, compose

log = logging.getLogger(__name__)

_MAIL_SECONDS = 15
_LETTERS = {
    "invitation": (
        "You are invited to Firelane",
        "{by} has invited you to Firelane. Choose a password here:",
    ),
    "reset": ("Choose a new Firelane password", "{by} has let you choose a new password for Firelane:"),
}


class Invitation(Model):
    email: Address
    role: Role = "member"
    mail: bool = True
    """Whether to mail them the link, where outgoing mail is set up."""


class Issued(TypedDict):
    name: str
    link: str | None
    """Shown this once, and never to an API token."""
    days: int
    """How long it works."""
    mailed: bool


async def invite(context: Context, caller: Caller, invitation: Invitation) -> Issued:
    """Inviting again someone who has not joined replaces their link and their role.

    A token only makes the account. With a link, shown or mailed, its holder could come in as a person.
    """
    caller.must_be_admin("invite people")
    link = await context.change(_invite, caller, invitation, context.parts.settings.public_url)
    email = invitation.email
    mailed = bool(link and invitation.mail and await _mail(context, caller, "invitation", email, link))
    return {"name": email, "link": link, "days": links.DAYS["invitation"], "mailed": mailed}


async def reset(context: Context, caller: Caller, name: str) -> Issued:
    """A token is never shown the link, with which it could sign in as someone who is already trusted."""
    caller.must_be_admin("reset a password")
    settings = context.parts.settings
    account = await context.store.read(accounts.find, name)
    # The token may itself have chosen the address of someone who has not joined.
    mailable = settings.smtp_url and account.email and directory.status(account) != "invited"
    if not (caller.in_person or mailable):
        raise Forbidden(
            "A reset link is never shown to an API token, and this one cannot be mailed."
            " Use the console, or `firelane people link` on the server."
        )
    link = await context.store.write(links.for_reset, settings.public_url, caller.name, name)
    purpose = links.purpose_for(account)
    mailed = await _mail(context, caller, purpose, account.email, link)
    shown = link if caller.in_person else None
    return {"name": account.name, "link": shown, "days": links.DAYS[purpose], "mailed": mailed}


def _invite(connection: Connection, caller: Caller, invitation: Invitation, public_url: str) -> str | None:
    take_turn(connection)
    now, email, role = time.time(), invitation.email, invitation.role
    account = accounts.look_up(connection, email)
    if account is None:
        account = accounts.create(connection, email, role, now)
    elif directory.status(account) == "invited":
        accounts.alter(connection, account, now, role=role)
    else:
        raise Conflict(f"{email} already has an account, which is {directory.status(account)}.")
    directory.record(connection, caller, "invite", email, {"role": role}, f"added {email} as {role}")
    return links.issue(connection, public_url, "invitation", account.id) if caller.in_person else None


async def _mail(context: Context, caller: Caller, purpose: Purpose, to: str | None, link: str) -> bool:
    """At once and not through the outbox, which would keep the link in a topic."""
    settings = context.parts.settings
    if not (settings.smtp_url and to):
        return False
    subject, opening = _LETTERS[purpose]
    opening = opening.format(by=caller.email or "An admin")
    text = f"{opening}\n\n{link}\n\nThe link works once, within {links.DAYS[purpose] * 24} hours.\n"
    try:
        client = MailClient.of(settings)
        id = f"{ids.fresh()}@{settings.mail_domain}"
        letter = compose(sender=settings.mail_from, to=to, subject=subject, text=text, message_id=id)
        async with asyncio.timeout(_MAIL_SECONDS):
            await client.send(letter)
    except (MailFailed, TimeoutError, ValueError) as error:
        log.warning("The %s link for %s was not mailed: %s", purpose, to, error)
        return False
    return True
