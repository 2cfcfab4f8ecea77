"""Whom an agent may write to. The bounds go with the work to every run that it starts."""

from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from firelane_contracts.definitions.email import canonical_sender
from firelane_contracts.definitions.mailbox import is_listed
from firelane_platform.database.sql import among
from firelane_platform.mail.composing import parse_mailbox
from firelane_runner.agents.abilities import Refused
from firelane_runner.run import Run
from firelane_runner.steps.call import Call
from firelane_store import approvers
from firelane_store.schema.organization import users

ORIGIN = "agent_mailboxes"
"""In the origin of a run that an agent caused: for each agent before it, `project:mailbox,mailbox`."""


def bounds(run: Run) -> list[str]:
    """One for each agent that this run acts for."""
    inherited = str((run.fire.origin or {}).get(ORIGIN) or "").split()
    if agent := run.plan.agent:
        return [*inherited, f"{run.plan.project}:{','.join(agent.mailboxes)}"]
    return inherited


async def check(call: Call, recipients: Iterable[str]) -> None:
    """Raises Refused unless every agent that the run acts for may write to all of them."""
    if not (agents := bounds(call.run)):
        return
    addresses = [_address(recipient) for recipient in recipients]
    await _check_policy(call, addresses)
    for project, _, names in (bound.partition(":") for bound in agents):
        if names:
            _check_mailboxes(call, project, names.split(","), addresses)


async def check_approvers(call: Call, addresses: list[str]) -> None:
    """An approver without an account is mailed the message. Asking a member is always allowed."""
    if bounds(call.run):
        await check(call, (await call.tools.store.read(approvers.accounts, addresses)).unknown)


async def _check_policy(call: Call, addresses: list[str]) -> None:
    rules = call.tools.catalog.rules
    if rules.agent_email_policy == "anyone":
        return
    domains = rules.ai.allowed_domains if rules.agent_email_policy != "members" else []
    members = await call.tools.store.read(_members, addresses)
    for address in addresses:
        if address not in members and not is_listed(address, domains):
            allowed = rules.agent_email_policy.replace("_", " ")
            raise Refused(f"The agent email policy allows mail only to {allowed}, and so not to {address}")


def _check_mailboxes(call: Call, project: str, names: list[str], addresses: list[str]) -> None:
    entries = [call.tools.catalog.mailbox(name, project) for name in names]
    listed = [one for entry in entries if entry for one in entry.mailbox.recipients]
    if all(entries) and not listed:
        return
    for address in addresses:
        if not is_listed(address, listed):
            raise Refused(
                f"{address} is not among the recipients of the agent's mailbox {' or '.join(names)}"
            )


def _address(recipient: str) -> str:
    try:
        return canonical_sender(parse_mailbox(recipient)[1])
    except ValueError as error:
        raise Refused(str(error)) from None


def _members(connection: Connection, addresses: list[str]) -> set[str]:
    address = func.lower(users.c.email, type_=users.c.email.type)
    return set(
        connection.scalars(select(address).where(among(address, addresses), users.c.disabled_at.is_(None)))
    )
