"""What starts an automation."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import Field, model_validator

from firelane_contracts.definitions.email import EmailTrigger
from firelane_contracts.definitions.mailbox import MailboxTrigger
from firelane_contracts.definitions.records import RecordTrigger, TableTrigger
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.definitions.steps import EventName
from firelane_contracts.definitions.webhook import Webhook
from firelane_contracts.model import Model

TriggerKind = Literal[
    "webhook", "schedule", "event", "email", "mailbox", "kafka", "record", "table", "manual"
]


class EventTrigger(Model):
    name: EventName
    """The event's exact name, such as `order.placed`."""


class KafkaTrigger(Model):
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
    """A topic of your own on the same cluster. Each record produced after activation fires once."""


class Manual(Model):
    pass


class Trigger(Model):
    webhook: Webhook | None = None
    """A POST to its own URL."""
    schedule: Schedule | None = None
    """Times."""
    event: EventTrigger | None = None
    """An event from the API or an emit step."""
    email: EmailTrigger | None = None
    """A mail to its own address."""
    mailbox: MailboxTrigger | None = None
    """New mail in a folder of yours."""
    kafka: KafkaTrigger | None = None
    """A record on a topic of yours."""
    record: RecordTrigger | None = None
    """A change of a record."""
    table: TableTrigger | None = None
    """A table that was rebuilt."""
    manual: Manual | None = None
    """Only Run now."""

    @cached_property
    def kind(self) -> TriggerKind:
        return cast(TriggerKind, self.only_one_of(get_args(TriggerKind), "a trigger"))

    @property
    def source(self) -> object:
        """What it listens to. When this changes, it hears only what happens from then on."""
        return self.event or self.kafka or (self.mailbox and (self.mailbox.name, self.mailbox.folder))

    @property
    def record_table(self) -> str | None:
        """The table of the record that it brings, if it brings one."""
        bringer = self.record or self.schedule
        return bringer.table if bringer else None

    @property
    def watched(self) -> list[str]:
        """The tables whose changes or rebuilds fire it."""
        return [self.record.table] if self.record else self.table.tables if self.table else []

    @model_validator(mode="before")
    @classmethod
    def _bare_key_means_defaults(cls, data: Any) -> Any:
        if isinstance(data, dict) and list(data.values()) == [None]:
            return {key: {} for key in data}
        return data

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        _ = self.kind
        return self
