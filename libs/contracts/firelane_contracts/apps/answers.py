"""What an app's answer means."""

import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from firelane_contracts.apps.requests import scope_of
from firelane_contracts.definitions.apps import Action, App
from firelane_contracts.moments import retry_after

_QUOTED_CHARACTERS = 300

Meaning = Literal["failed", "busy", "unauthorized", "unknown"]
_BY_STATUS: dict[int, Meaning] = {401: "unauthorized", 429: "busy", 503: "busy"}


class Fault(NamedTuple):
    means: Meaning
    """`unknown` is a fault of the app's own, after which the action may or may not have been done."""
    message: str
    wait: float


def fault(app: App, action: Action, answer: Mapping[str, Any]) -> Fault | None:
    """`answer` is what an `http` step gives."""
    scope, status = scope_of(connector=answer), answer["status"]
    rule = next((one for one in (*action.errors, *app.errors) if one.when.failure(scope) is None), None)
    if rule is None and (200 <= status < 300 or status in action.http.expect):
        return None
    wait = retry_after(answer["headers"])
    if rule and not wait:
        until = scope.text(rule.until or "")
        wait = float(until) - time.time() if until.isdecimal() else rule.wait.seconds if rule.wait else 0
    means = rule.means if rule else _BY_STATUS.get(status, "unknown" if status >= 500 else "failed")
    said = (rule and scope.text(rule.message or "").strip()) or answer["text"]
    return Fault(means, " ".join(said[:_QUOTED_CHARACTERS].split()), max(wait, 0))
