"""The entries of the compacted definitions topic. Each replaces those of its key with a lower revision."""

from typing import Annotated, Any, Literal

from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.events import BY_TYPE, Event, Fire, Id, Instant, Part, Reader
from firelane_contracts.roots import FireRoots
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import AutomationStatus
from firelane_contracts.tokens import MISSING, Scope

_KEY_LENGTH = 200


class Endpoint(Part):
    """Where senders reach an automation. It survives edits of the definition."""

    lookup: str
    """`ids.lookup` of the URL's token, or of the address's local part in lower case."""
    token: str
    """That token or local part, encrypted."""
    enabled: bool = True
    secret: str | None = None
    """The minted signing secret, encrypted."""
    old_secret: str | None = None
    old_secret_until: Instant | None = None
    open: bool = False
    """An admin opened this email trigger to any sender."""


class Entry(Event):
    key: str
    revision: int = 0


class AutomationEntry(Entry):
    """What services need to accept a fire. Steps stay in the database."""

    type: Literal["automation"] = "automation"
    id: Id
    name: str
    project: str
    definition_version: int
    status: AutomationStatus
    held: bool = False
    """Runs that have not started must wait."""
    listening_since: Instant | None = None
    """When it began to listen to its present source, through any pause since."""
    active_since: Instant | None = None
    """When it was last activated or resumed, or its source changed."""
    trigger: Trigger
    target_id: Id
    order: tuple[str, str] | None = None
    inputs: dict[str, Any] = {}
    """Present only when `order` needs them."""
    endpoint: Endpoint | None = None

    def fire(self, id: str, at: float, **details: Any) -> Fire:
        return Fire(
            id=id,
            definition=self.id,
            definition_version=self.definition_version,
            name=self.name,
            status=self.status,
            trigger=self.trigger.kind,
            at=at,
            **details,
        )

    def order_key(self, fire: Fire, data: bytes = b"", payload: Any = MISSING) -> str | None:
        """The message key for `fire`, whose body is `data`. Pass `payload` if it is parsed already."""
        if self.order is None or fire.refusal:
            return None
        prefix, template = self.order
        roots = FireRoots(fire, data, self.trigger, self.inputs, payload)
        roots.project = self.project
        key = Scope(roots).text(template)
        return f"{prefix}:{ascii(key[:_KEY_LENGTH])[1:-1]}"


class MailboxEntry(Entry):
    type: Literal["mailbox"] = "mailbox"
    id: Id
    name: str
    project: str
    mailbox: Mailbox


class SecretEntry(Entry):
    type: Literal["secret"] = "secret"
    name: str
    project: str
    value: str
    """Encrypted."""
    old_value: str | None = None
    old_value_until: Instant | None = None
    """Until then signatures made with the previous value still verify."""


class ProjectEntry(Entry):
    type: Literal["project"] = "project"
    name: str
    shared: bool


class RulesEntry(Entry):
    type: Literal["rules"] = "rules"
    key: str = "rules"
    rules: Rules


class Removed(Entry):
    type: Literal["removed"] = "removed"


AnyEntry = AutomationEntry | MailboxEntry | SecretEntry | ProjectEntry | RulesEntry | Removed

read_entries: Reader[AnyEntry] = Reader(Annotated[AnyEntry, BY_TYPE])


def key_of(kind: str, name: str) -> str:
    """An automation is keyed by its id, everything else by its name."""
    return f"{kind}/{name}"
