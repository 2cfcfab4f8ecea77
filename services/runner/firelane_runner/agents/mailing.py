"""The tools that send mail. The steps' own code applies the email policy and the mailbox's list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions.agents import Agent
from firelane_contracts.definitions.sending import Letter, Recipients
from firelane_contracts.definitions.steps import Step
from firelane_contracts.model import Model
from firelane_contracts.rendering import Mail
from firelane_runner.agents.abilities import Ability, given, must_be_approved, must_have
from firelane_runner.steps import email, mailbox
from firelane_runner.steps.call import Call


class Reply(Model):
    """Answer the mail that started this run, in its thread."""

    text: str


class Send(Reply):
    """Send a mail in plain text."""

    to: Recipients
    subject: str


class Compose(Send):
    """Send a mail in plain text from one of these mailboxes, to an address or domain that it lists:"""

    mailbox: str


def abilities(_: Connection, call: Call, agent: Agent) -> Iterator[Ability[Any]]:
    catalog, arrived_at = call.tools.catalog, _arrived_at(call)
    policy = {"may go to": catalog.rules.agent_email_policy.replace("_", " ")}
    yield Ability("email", Send, partial(_email, agent), policy if agent.approves("email") else {})
    entries = (catalog.mailbox(name, call.run.plan.project) for name in agent.mailboxes)
    senders = {e.name: e.mailbox.recipients for e in entries if e and agent.approves("compose", e.name)}
    yield Ability("compose", Compose, partial(_compose, agent), senders)
    may_reply = arrived_at in agent.mailboxes and agent.approves("reply", arrived_at)
    yield Ability("reply", Reply, partial(_reply, agent), policy if may_reply else {})


def _arrived_at(call: Call) -> str:
    return str((call.run.fire.origin or {}).get("mailbox") or "")


async def _email(agent: Agent, part: Call, mail: Send) -> Any:
    must_be_approved(agent, "email")
    return await email.send(part, Mail(mail.to, mail.subject, mail.text))


async def _compose(agent: Agent, part: Call, mail: Compose) -> Any:
    must_have(agent.mailboxes, "mailbox", mail.mailbox)
    must_be_approved(agent, "compose", mail.mailbox)
    return await mailbox.send(part, mail.mailbox, Mail(mail.to, mail.subject, mail.text))


async def _reply(agent: Agent, part: Call, answer: Reply) -> Any:
    if name := _arrived_at(part):
        must_have(agent.mailboxes, "mailbox", name)
    must_be_approved(agent, "reply", name)
    step = Step(reply=Letter(text="{{inputs.text}}"))
    return await mailbox.reply(replace(part, step=step, _scope=given(text=answer.text)))
