"""What a step sends, writes or waits for, once its tokens are filled in. Raises RenderError."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from firelane_contracts import jsontext
from firelane_contracts.alerts import address
from firelane_contracts.body_formats import FORM
from firelane_contracts.definitions.approval import MAX_APPROVERS
from firelane_contracts.definitions.records import UpdateRecord
from firelane_contracts.definitions.sending import MAX_RECIPIENTS, Email, Http, Letter
from firelane_contracts.definitions.steps import ForEach, WaitUntil
from firelane_contracts.fields.records import Edit
from firelane_contracts.moments import instant
from firelane_contracts.roots import FireRoots
from firelane_contracts.templates import RenderError, compiled
from firelane_contracts.tokens import Scope

MAX_ITEMS = 100_000
_TYPES = {"json": "application/json", "form": FORM, "text": "text/plain"}


@dataclass(slots=True)
class Request:
    method: str
    url: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes | None


@dataclass(frozen=True, slots=True)
class Mail:
    to: list[str]
    subject: str
    text: str = ""
    html: str | None = None
    reply_to: str | None = None

    @property
    def addressed(self) -> list[str]:
        """Whom it reaches, at once or quoted in a reply."""
        return [*self.to, self.reply_to] if self.reply_to else self.to


def request(step: Http, scope: Scope, roots: FireRoots | None = None) -> Request:
    """All but what the runner adds: the idempotency key, the signature, and an attachment's bytes.

    `roots` lets `{{webhook.body}}` stand for the bytes that were received.
    """
    url = _url(step, scope)
    headers = {name.lower(): scope.header(template) for name, template in step.headers.items()}
    return Request(step.method, url, headers, _body(step, scope, headers, roots))


def mail(step: Email, scope: Scope) -> Mail:
    reply_to = step.reply_to and scope.required(step.reply_to, "reply_to")
    return letter(step, scope, recipients(step.to, scope), scope.text(step.subject), reply_to)


def letter(step: Letter, scope: Scope, to: list[str], subject: str, reply_to: str | None = None) -> Mail:
    """Fills in the text and the HTML. The other arguments are values already."""
    return Mail(to, subject, scope.text(step.text or ""), step.html and scope.html(step.html), reply_to)


def recipients(templates: Sequence[str], scope: Scope) -> list[str]:
    found = _named(templates, scope, "a recipient")
    if not 0 < len(found) <= MAX_RECIPIENTS:
        raise RenderError(f"A mail goes to between 1 and {MAX_RECIPIENTS} recipients, not {len(found)}")
    return found


def approvers(templates: Sequence[str], scope: Scope) -> list[str]:
    named = _named(templates, scope, "an approver")
    if not 0 < len(named) <= MAX_APPROVERS:
        raise RenderError(f"An approval needs between 1 and {MAX_APPROVERS} approvers, not {len(named)}")
    try:
        return list(dict.fromkeys(address(one).lower() for one in named))
    except ValueError as error:
        raise RenderError(f"The approver {error}") from None


def items(loop: ForEach, scope: Scope) -> list[Any]:
    found = scope.value(loop.items)
    if found is None:
        return []
    if not isinstance(found, list):
        raise RenderError(f"for_each needs a list, and {loop.items} is not one")
    if len(found) > MAX_ITEMS:
        raise RenderError(f"for_each takes up to {MAX_ITEMS} items, not {len(found)}")
    return found


def until(wait: WaitUntil, scope: Scope) -> float:
    text = scope.required(wait.until, "the wait")
    if (moment := instant(text)) is None:
        raise RenderError(f"Cannot wait until {text[:100]!r}: write the date like 2027-03-01T09:00:00+01:00")
    return moment


def edit(step: UpdateRecord, scope: Scope) -> Edit:
    values, increase = scope.value(step.set), _amounts(step.increase, scope)
    return Edit(values, increase, _amounts(step.decrease, scope), never_below_zero=step.never_below_zero)


def _amounts(given: dict[str, Any], scope: Scope) -> dict[str, Any]:
    return {
        name: scope.required(amount, f"the amount for {name}") if isinstance(amount, str) else amount
        for name, amount in given.items()
    }


def _named(templates: Sequence[str], scope: Scope, what: str) -> list[str]:
    """A lone token may hold a list of addresses."""
    found: list[str] = []
    for template in templates:
        value = scope.value(template) if compiled(template).lone else None
        found += map(str, value) if isinstance(value, list) else [scope.required(template, what)]
    return found


def _url(step: Http, scope: Scope) -> str:
    url = scope.url(step.url)
    if not step.query:
        return url
    url = url.partition("#")[0]
    return url + ("&" if "?" in url else "?") + _encoded(step.query, scope)


def _encoded(fields: dict[str, str], scope: Scope) -> str:
    return urlencode({name: scope.text(value) for name, value in fields.items()}, errors="replace")


def _body(step: Http, scope: Scope, headers: dict[str, str], roots: FireRoots | None) -> bytes | None:
    if step.payload is not None:
        headers.setdefault("content-type", "application/json")
        return jsontext.dumps(scope.value(step.payload))
    if step.body is not None:
        received = _as_received(step.body, headers, roots) if roots else None
        return _raw_body(step.body, scope, headers) if received is None else received
    if step.form is not None:
        headers.setdefault("content-type", FORM)
        return _encoded(step.form, scope).encode()
    return None


def _as_received(template: str, headers: dict[str, str], roots: FireRoots) -> bytes | None:
    fire = roots.fire
    if compiled(template.strip()).lone != ("webhook", "body") or fire.trigger != "webhook" or not fire.body:
        return None
    charset = f"; charset={fire.body.charset}" if fire.body.charset else ""
    declared = (fire.headers or {}).get("content-type") if fire.body.format == "text" else None
    headers.setdefault("content-type", declared or _TYPES[fire.body.format] + charset)
    return roots.data


def _raw_body(template: str, scope: Scope, headers: dict[str, str]) -> bytes:
    looks_like_json = template.lstrip().startswith(('{"', "{ ", "{\n", "[{", '["', "[\n"))
    default = _TYPES["json"] if looks_like_json else "text/plain; charset=utf-8"
    kind = headers.setdefault("content-type", default).lower()
    if "json" in kind:
        render = scope.json_text
    elif FORM in kind:
        render = scope.form_text
    else:
        render = scope.html if "xml" in kind or "html" in kind else scope.text
    return render(template).encode(errors="backslashreplace")
