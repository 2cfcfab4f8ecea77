"""The token roots that a fire brings with it."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from firelane_contracts import jsontext, payloads, schedules
from firelane_contracts.definitions.trigger import Trigger, TriggerKind
from firelane_contracts.events import Fire
from firelane_contracts.moments import rfc3339
from firelane_contracts.seen import Seen
from firelane_contracts.summaries import summary
from firelane_contracts.tokens import MISSING, dig

ROOTS_BY_TRIGGER: dict[TriggerKind, tuple[str, ...]] = {
    "webhook": ("webhook", "request"),
    "schedule": ("schedule",),
    "event": ("event",),
    "email": ("email",),
    "mailbox": ("email",),
    "kafka": ("kafka",),
    "record": ("record", "table"),
    "table": ("table",),
    "manual": (),
}

Path = tuple[str, ...]


def brought_by(trigger: Trigger) -> tuple[str, ...]:
    sweeps = trigger.schedule and trigger.schedule.table
    return ROOTS_BY_TRIGGER[trigger.kind] + (ROOTS_BY_TRIGGER["record"] if sweeps else ())


class FireRoots:
    """Looks paths up in a fire. The body is parsed when a token first needs it, and only once."""

    def __init__(
        self,
        fire: Fire,
        data: bytes,
        trigger: Trigger | None,
        inputs: Mapping[str, Any],
        payload: Any = MISSING,
    ) -> None:
        self.fire = fire
        self.data = data
        self._trigger = trigger
        self._stored_inputs = inputs
        self._payload = payload
        self.project = ""
        self.public_url = ""
        self.now: float | None = None
        """Stands for the clock, when a fire is judged as of an earlier time."""

    @property
    def payload(self) -> Any:
        """Raises BadPayload."""
        if self._payload is MISSING and self.fire.body is not None:
            self._payload = payloads.parse(self.data, self.fire.body)
        return self._payload

    @cached_property
    def inputs(self) -> Mapping[str, Any]:
        given = jsontext.loads(self.fire.inputs) if self.fire.inputs else {}
        return {**self._stored_inputs, **given}

    @property
    def table(self) -> str | None:
        of_ours = self.fire.trigger in ("record", "table", "schedule") and self.fire.origin
        return str(of_ours["table"]) if of_ours and "table" in of_ours else None

    @cached_property
    def record(self) -> Seen | None:
        """The triggering record."""
        if self.table is None or self.fire.body is None:
            return None
        return Seen(self.table, self.payload)

    def __call__(self, path: Path) -> Any:
        root, rest = path[0], path[1:]
        if root == "record":
            return self.record.at(rest, self.public_url) if self.record else MISSING
        if root == "table":
            return dig({"name": self.table}, rest) if self.table else MISSING
        if root not in ROOTS_BY_TRIGGER[self.fire.trigger]:
            return dig(self._common(root, rest), rest)
        if root == "request":
            return self._request(rest)
        if root == "schedule":
            return dig({"at": rfc3339(self.fire.slot or self.fire.at)}, rest)
        if root == "kafka":
            record = {**(self.fire.origin or {}), "headers": self.fire.headers or {}, "value": self.payload}
            return dig(record, rest)
        if path == ("webhook", "body") and self.fire.body is not None:
            return payloads.text(self.data, self.fire.body)
        return dig(self.payload, rest)

    def _request(self, path: Path) -> Any:
        headers, query = self.fire.headers or {}, self.fire.query or {}
        if path[:1] == ("headers",):
            return dig(headers, [name.lower() for name in path[1:]])
        payload = None if self.payload is MISSING else self.payload
        return dig({"json": payload, "headers": headers, "query": query}, path)

    def _common(self, root: str, rest: Path) -> Any:
        fire = self.fire
        match root:
            case "inputs":
                return self.inputs
            case "trigger" if rest[:1] == ("items",):
                return {"items": self._items}
            case "trigger" if rest == ("summary",):
                return {"summary": summary(fire, self)}
            case "workspace":
                return {"name": self.project}
            case "trigger":
                return {**(fire.origin or {}), "kind": fire.trigger, "at": rfc3339(fire.at), "by": fire.by}
            case "now":
                return rfc3339(int(self.now or time.time()))
            case "today":
                return self._today()
        return MISSING

    @cached_property
    def _items(self) -> Any:
        webhook = self._trigger and self._trigger.webhook
        if not (webhook and webhook.items):
            return MISSING
        try:
            return [] if self.payload is MISSING else webhook.items.of(self.payload)
        except ValueError as error:
            raise payloads.BadPayload(str(error)) from None

    def _today(self) -> str:
        """For a schedule this is the slot's date in its zone, so that a late run or a backfill is right."""
        schedule = self._trigger and self._trigger.schedule
        zone = schedules.zone(schedule.timezone) if schedule else UTC
        return datetime.fromtimestamp(self.fire.slot or self.now or time.time(), zone).date().isoformat()
