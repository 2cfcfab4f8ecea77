"""How the forms of some models are arranged. What is not named here still gets its form."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from firelane_contracts.definitions.trigger import TriggerKind


class Layout(NamedTuple):
    common: tuple[str, ...] = ()
    """Shown first, in this order. The rest go behind "More options", unless they are required."""
    one_of: tuple[str, ...] = ()
    """Keys that exclude each other. An empty one stands for none of them."""
    question: str = ""
    applies: Mapping[str, Callable[[dict[str, Any]], object]] = {}

    def fits(self, key: str, value: dict[str, Any]) -> bool:
        return key not in self.applies or bool(self.applies[key](value))


def _with(key: str) -> Callable[[dict[str, Any]], bool]:
    return lambda value: value.get(key) is not None


def _has(key: str, wanted: str) -> Callable[[dict[str, Any]], bool]:
    return lambda value: value.get(key) == wanted


CHOSEN = "*"
"""In `common`: where the choice among `one_of` goes."""

LAYOUTS = {
    "Automation": Layout(
        ("description", "trigger", "when", CHOSEN, "task"),
        ("steps", "workflow", "agent"),
        "What runs",
        {"task": _with("agent"), "concurrency": _with("steps"), "timeout": _with("steps")},
    ),
    "Workflow": Layout(("description", "inputs", "steps")),
    "Input": Layout(("type", "default", "required")),
    "Trigger": Layout((CHOSEN,), get_args(TriggerKind), "What starts it"),
    "Schedule": Layout(
        (CHOSEN, "timezone"),
        ("preset", "cron", "every", "at"),
        "Timing",
        {"limit": _with("table")},
    ),
    "Webhook": Layout(
        ("signature", "secret", "hmac", "token", "verify_token", "items"),
        applies={
            "secret": lambda value: value.get("signature") != "none",
            "hmac": _has("signature", "hmac"),
            "token": _has("signature", "token"),
            "verify_token": _has("signature", "meta"),
        },
    ),
    "RecordTrigger": Layout(("table", "on", "fields"), applies={"fields": _has("on", "updated")}),
    "TableTrigger": Layout(("tables",)),
    "Hmac": Layout(("header", "prefix", "algorithm", "encoding")),
    "EmailTrigger": Layout(("allow",)),
    "MailboxTrigger": Layout(("name", "folder", "senders")),
    "Http": Layout(("method", "url", "headers", CHOSEN), ("", "json", "form", "body", "attachment"), "Body"),
    "Email": Layout(("to", "subject", "text")),
    "Compose": Layout(("mailbox", "to", "subject", "text")),
    "Letter": Layout(("text",)),
    "UpdateRecord": Layout(("target", "link", "set", "increase", "decrease", "never_below_zero")),
    "FindRecords": Layout(("table", "where", "for_each")),
    "Ai": Layout(("prompt", "save_to")),
    "Connector": Layout(("connection", "action", "with", "save_to")),
}
