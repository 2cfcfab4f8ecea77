"""What a step would send, as the runner renders it. Raises RenderError."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from firelane_contracts import jsontext, rendering, replies
from firelane_contracts.apps import arguments, requests
from firelane_contracts.definitions.apps import Action, App
from firelane_contracts.definitions.connections import Connection
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.steps import Step, WaitUntil
from firelane_contracts.rendering import Mail, Request
from firelane_contracts.roots import FireRoots
from firelane_contracts.tokens import RenderError, Scope, paths

ANSWERS = frozenset({"steps", "approval", "found", "ai", "connector"})
"""The token roots that only a real run can fill."""
UNKNOWN = "[unknown: "
AS_WRITTEN = ("emit", "create_record", "ai", "agent", "python")
"""The kinds of step that are shown by their settings, and that no missing value can fail."""


class Send(NamedTuple):
    kind: str
    target: str
    """A method and URL, a subject, or the name of what is acted on."""
    body: str | bytes = ""
    to: tuple[str, ...] = ()
    headers: tuple[tuple[str, str], ...] = ()


class Outlets(NamedTuple):
    """The definitions that a plan sends through."""

    connections: Mapping[str, tuple[Connection, App]]
    """By name, and settled."""
    mailbox: Mailbox | None
    """The one that its trigger watches."""


def of(step: Step, scope: Scope, roots: FireRoots, outlets: Outlets) -> Send | None:
    """None for a step that reaches nobody and changes nothing."""
    render = _BY_KIND.get(step.kind)
    return render(step, scope, roots, outlets) if render else None


def _request(step: Step, scope: Scope, roots: FireRoots, _: Outlets) -> Send:
    assert step.http is not None
    send = _sent("http", rendering.request(step.http, scope, roots))
    return send._replace(body=step.http.attachment) if step.http.attachment else send


def _sent(kind: str, request: Request) -> Send:
    return Send(kind, f"{request.method} {request.url}", request.body or "", (), (*request.headers.items(),))


def _mail(step: Step, scope: Scope, *_: object) -> Send:
    return _letter(step, rendering.mail(getattr(step, step.kind), scope))


def _reply(step: Step, scope: Scope, roots: FireRoots, outlets: Outlets) -> Send | None:
    assert step.reply is not None
    if outlets.mailbox is None:
        raise RenderError("There is nothing to reply to: no mail from a mailbox started this run")
    mail = roots.payload
    if replies.why_not(mail, roots.fire.origin or {}, outlets.mailbox):
        return None
    to = [replies.addressee(mail, outlets.mailbox)]
    return _letter(step, rendering.letter(step.reply, scope, to, replies.subject(mail)))


def _letter(step: Step, mail: Mail) -> Send:
    body = f"{mail.text}\n\n{mail.html}" if mail.text and mail.html else mail.text or mail.html or ""
    headers = (("reply-to", mail.reply_to),) if mail.reply_to else ()
    return Send(step.kind, mail.subject, body, tuple(mail.to), headers)


def _printed(step: Step, scope: Scope, *_: object) -> Send:
    email = step.pdf and step.pdf.email
    return _letter(step, rendering.mail(email, scope)) if email else as_written(step, scope)


def _approval(step: Step, scope: Scope, *_: object) -> Send:
    assert step.approval is not None
    known = [one for one in step.approval.approvers if ANSWERS.isdisjoint(path[0] for path in paths(one))]
    others = [scope.text(one) for one in step.approval.approvers if one not in known]
    asked = rendering.approvers(known, scope) if known else []
    return Send("approval", "Approve or reject", scope.text(step.approval.message), (*asked, *others))


def _connector(step: Step, scope: Scope, _: FireRoots, outlets: Outlets) -> Send:
    assert step.connector is not None
    name = step.connector.connection
    if name not in outlets.connections:
        raise RenderError(f"The connection {name} is gone, or lacks a setting")
    connection, app = outlets.connections[name]
    if (action := app.actions.get(step.connector.action)) is None:
        raise RenderError(arguments.unknown("action", step.connector.action, app.actions))
    values = arguments.filled(action, step.connector.arguments, scope)
    # Of a request for each recipient, the first is shown.
    first = values | {action.each: values[action.each][0]} if action.each else values
    request = requests.request(connection, action, first, "[idempotency key]")
    return _sent("connector", request)._replace(to=_addressed(action, values))


def _addressed(action: Action, values: Mapping[str, Any]) -> tuple[str, ...]:
    found = action.mail_recipients(values)
    found += [one for name in action.named("phones") for one in values.get(name, ())]
    channel = values.get("channel")
    return (*found, channel) if isinstance(channel, str) else tuple(found)


def _log(step: Step, scope: Scope, *_: object) -> None:
    scope.text(step.log or "")


def _wait(step: Step, scope: Scope, *_: object) -> None:
    if isinstance(step.wait, WaitUntil):
        rendering.until(step.wait, scope)


def _update(step: Step, scope: Scope, *_: object) -> Send:
    assert step.update_record is not None
    rendering.edit(step.update_record, scope)
    return as_written(step, scope)


def as_written(step: Step, scope: Scope, *_: object) -> Send:
    """Its settings, with their tokens filled in."""
    settings = scope.value(getattr(step, step.kind).written())
    named = next((settings[key] for key in _NAMING if key in settings), "")
    return Send(step.kind, str(named), jsontext.dumps(settings))


_NAMING = ("table", "event", "name", "function", "connection", "template", "link")
_BY_KIND: dict[str, Callable[[Step, Scope, FireRoots, Outlets], Send | None]] = {
    "http": _request,
    "email": _mail,
    "compose": _mail,
    "reply": _reply,
    "approval": _approval,
    "connector": _connector,
    "pdf": _printed,
    "log": _log,
    "wait": _wait,
    "update_record": _update,
    **dict.fromkeys(AS_WRITTEN, as_written),
}
