"""Whom and what an automation would contact. It is read from the definition, never from a model's word."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from typing_extensions import TypedDict

from firelane_api.operations.asking import spotting
from firelane_api.operations.asking.masking import leaves
from firelane_contracts import references
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.tokens import MISSING, dig, prose

What = Literal[
    "host",
    "recipient",
    "secret",
    "credential",
    "sender",
    "connection",
    "mailbox",
    "table",
    "event",
    "workflow",
    "agent",
    "model",
    "function",
]

_INPUT = re.compile(r"\{\{\s*inputs\.([^{}]+?)\s*\}\}")
_HOST = re.compile(r"(?:https?://)?(?:[^/?#\\]*@)?([^/?#\\]*)", re.IGNORECASE)
_ADDRESSING = {
    "to": "gets a message",
    "cc": "gets a copy",
    "bcc": "gets a copy",
    "reply_to": "gets the replies",
}
_ADDRESSING |= {"approvers": "is asked to approve", "channel": "is posted to", "repo": "is written to"}


class Contact(TypedDict):
    kind: What
    name: str
    how: str


def of(
    automation: Automation, workflow: Workflow | None, literals: Mapping[str, str] | None = None
) -> list[Contact]:
    """`workflow` is the one that it names. `literals` are credentials in its text, with what to call each."""
    inputs = workflow.with_defaults(automation.inputs) if workflow else automation.inputs
    found = list(_of_trigger(automation.trigger))
    found += [(*target, "is run") for target in [automation.shared_target] if target]
    for _, step in walk(workflow.steps if workflow else automation.steps or []):
        found += _of_step(step, inputs, literals or {})
    unique: Any = dict.fromkeys(found)
    return [{"kind": kind, "name": name, "how": how} for kind, name, how in unique]


def _of_trigger(trigger: Trigger) -> Iterator[tuple[str, str, str]]:
    source = getattr(trigger, trigger.kind)
    yield from (("sender", one, "may fire it") for one in getattr(source, "allow", ()))
    yield from ((use.kind, use.name, "fires it") for use in source.uses())
    if webhook := trigger.webhook:
        for option in webhook.given(("secret", "verify_token")):
            yield "secret", getattr(webhook, option), "verifies its senders"
        if webhook.signature == "none":
            yield "sender", "anyone who has its URL", "may fire it"


def _of_step(
    step: Step, inputs: Mapping[str, Any], literals: Mapping[str, str]
) -> Iterator[tuple[str, str, str]]:
    written = step.for_each.items if step.for_each else step.written()[step.kind]
    texts = [_filled(prose(value), inputs) for _, value in leaves(written)]
    use = f"is used in the step {step.kind}"
    if step.http:
        url = _filled(step.http.url, inputs)
        host = _HOST.findall(url)[0]
        use = f"is sent to {host}"
        yield "host", host, "gets a request" + _if_open(host)
        # On a host such as Slack's, another webhook is somebody else.
        if any(spotting.hook_endings(url)):
            yield "recipient", url, "is a webhook that is called"
    for source in _file_sources(step):
        host = _HOST.findall(_filled(source, inputs))[0]
        yield "host", host, "is asked for a file" + _if_open(host)
    yield from _recipients(step, inputs)
    yield from _resources(step)
    paths = [token.path for token in references.step_tokens(step, ())]
    yield from (("secret", ".".join(path[1:]), use) for path in paths if path[:1] == ("secrets",))
    for literal, label in literals.items():
        if any(literal in text for text in texts):
            yield "credential", label, use


def _file_sources(step: Step) -> list[str]:
    given = leaves(step.connector.arguments) if step.connector else ()
    return [prose(value) for place, value in given if place in (("file",), ("file", "url"))]


def _recipients(step: Step, inputs: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    addressed = step.email or step.compose or step.approval or step.pdf
    given = step.connector.arguments if step.connector else addressed.written() if addressed else {}
    through = f" through {step.connector.connection}" if step.connector else ""
    for place, value in leaves(given):
        if key := next((str(key) for key in place if key in _ADDRESSING), None):
            name = _filled(prose(value), inputs)
            yield "recipient", name, _ADDRESSING[key] + through + _if_open(name)
    if step.reply:
        yield "recipient", "the sender of the mail", "gets a reply"


def _resources(step: Step) -> Iterator[tuple[str, str, str]]:
    if step.http and step.http.sign:
        yield "secret", step.http.sign, "signs a request"
    if step.connector:
        yield "connection", step.connector.connection, f"does {step.connector.action}"
    if step.compose:
        yield "mailbox", step.compose.mailbox, "sends mail"
    if step.find_records:
        yield "table", step.find_records.table, "is read"
    if step.create_record:
        yield "table", step.create_record.table, "gets a new record"
    if step.update_record:
        yield "table", step.update_record.link or "the table of the record in hand", "has records changed"
    if step.ai:
        yield "model", step.ai.model or "the default model", "is asked"
        yield from (("table", name, "is read by the model") for name in step.ai.tables)
    if step.agent:
        yield "agent", step.agent.name, "is handed work"
    if step.emit:
        yield "event", step.emit.event, "is raised"
    if step.python:
        yield "function", step.python.function, "is called"


def _filled(text: str, inputs: Mapping[str, Any]) -> str:
    """A changed input must not hide a changed address."""

    def value(token: re.Match[str]) -> str:
        found = dig(inputs, [key.strip('"') for key in token[1].split(".")])
        return token[0] if found is MISSING else prose(found)

    return _INPUT.sub(value, text)


def _if_open(name: str) -> str:
    return ", and is known only when it runs" if "{{" in name else ""
