"""One line on what set a run off: the token `trigger.summary`."""

from collections.abc import Callable
from typing import Any

from firelane_contracts.events import Fire
from firelane_contracts.jsontext import printable
from firelane_contracts.moments import rfc3339
from firelane_contracts.tokens import MISSING, prose

_HAPPENED = {
    "created": "was created",
    "updated": "was updated",
    "deleted": "was deleted",
    "matches": "began to match",
}


def summary(fire: Fire, roots: Callable[[tuple[str, ...]], Any]) -> str:
    def say(*path: str) -> str:
        value = roots(path)
        return "" if value is MISSING else printable(" ".join(prose(value).split()), 200)

    record = f'"{say("record", "name")}" in {say("table", "name")}' if say("record", "id") else ""
    if fire.by and not (fire.rerun_of or fire.timing):
        return f"Started by {fire.by}" + (record and f" for {record}")
    match fire.trigger:
        case "record" if change := say("trigger", "change"):
            changed = say("trigger", "changed")
            return f"{record} {_HAPPENED[change]}" + (changed and f" ({changed})")
        case "table":
            return f"The table {say('table', 'name')} was rebuilt"
        case "schedule":
            return f"Scheduled for {rfc3339(fire.slot or fire.at)}" + (record and f", for {record}")
        case "email" | "mailbox":
            return f"Mail from {say('email', 'from')}: {say('email', 'subject') or '(no subject)'}"
        case "event":
            return f"The event {say('event', 'name')}"
        case "kafka":
            return f"A record on the Kafka topic {say('kafka', 'topic')}"
        case "webhook":
            return f"A webhook delivery to {fire.name}"
    return f"Started by {fire.by or say('trigger', 'parent_run') or 'hand'}"
