"""The definitions topic folded into memory, where every service looks things up without a query."""

from collections import defaultdict
from collections.abc import Callable, Collection

from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.entries import (
    AnyEntry,
    AutomationEntry,
    MailboxEntry,
    ProjectEntry,
    RulesEntry,
    SecretEntry,
    key_of,
)
from firelane_contracts.events import Listener
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import LISTENING


class MissingSecret(Exception):
    pass


class Catalog:
    def __init__(self) -> None:
        self.rules = Rules()
        self.automations: dict[str, AutomationEntry] = {}
        """By id, in every status."""
        self.last_seen: dict[str, int] = {}
        """By key, the revision that came last on the topic: the one that compaction will keep."""
        self._entries: dict[str, AnyEntry] = {}
        self._by_trigger: defaultdict[TriggerKind, dict[str, AutomationEntry]] = defaultdict(dict)
        self._by_endpoint: dict[str, AutomationEntry] = {}
        self._by_event: defaultdict[str, dict[str, AutomationEntry]] = defaultdict(dict)
        self._watchers: list[Callable[[AnyEntry], None]] = []

    def watch(self, changed: Callable[[AnyEntry], None]) -> None:
        """Call `changed` after each change. It must be quick and must not raise."""
        self._watchers.append(changed)

    def apply(self, entry: AnyEntry) -> None:
        self.last_seen[entry.key] = entry.revision
        previous = self._entries.get(entry.key)
        if previous is not None and previous.revision >= entry.revision:
            return
        self._entries[entry.key] = entry
        if isinstance(previous, AutomationEntry):
            self._forget(previous)
        if isinstance(entry, AutomationEntry):
            self._index(entry)
        elif isinstance(entry, RulesEntry):
            self.rules = entry.rules
        for changed in self._watchers:
            changed(entry)

    def with_trigger(self, kind: TriggerKind) -> Collection[AutomationEntry]:
        """In every status."""
        return self._by_trigger[kind].values()

    def at_endpoint(self, lookup: str) -> AutomationEntry | None:
        """The automation that senders reach there now, if any."""
        return self._by_endpoint.get(lookup)

    def is_open(self, automation: str) -> bool:
        """Whether its email trigger takes mail from any sender now."""
        entry = self.automations.get(automation)
        return bool(self.rules.open_email_triggers and entry and entry.endpoint and entry.endpoint.open)

    def listeners(self, event: str, project: str) -> list[Listener]:
        shared = self.is_shared(project)
        return [
            Listener(id=entry.id, name=entry.name, version=entry.definition_version, status=entry.status)
            for entry in self._by_event.get(event, {}).values()
            if shared or entry.project == project
        ]

    def is_shared(self, project: str) -> bool:
        entry = self._entries.get(key_of("project", project))
        return isinstance(entry, ProjectEntry) and entry.shared

    def secret(self, name: str, project: str | None) -> SecretEntry | None:
        """The secret, if `project` may use it. None is the organization itself, which may use any."""
        entry = self._entries.get(key_of("secret", name))
        return entry if isinstance(entry, SecretEntry) and self._reaches(project, entry.project) else None

    def mailbox(self, name: str, project: str) -> MailboxEntry | None:
        entry = self._entries.get(key_of("mailbox", name))
        return entry if isinstance(entry, MailboxEntry) and self._reaches(project, entry.project) else None

    def secrets_of(self, entry: MailboxEntry, open_sealed: Callable[[str], str]) -> dict[str, str]:
        """The values of a mailbox's secrets, by name. Raises MissingSecret."""
        values = {}
        for name in entry.mailbox.secrets():
            if (secret := self.secret(name, entry.project)) is None:
                raise MissingSecret(f"The mailbox {entry.name!r} needs the secret {name!r}, which is not set")
            # A secret stored from a file or through `echo` ends in a line break, which no password does.
            values[name] = open_sealed(secret.value).rstrip("\r\n")
        return values

    def _reaches(self, project: str | None, home: str) -> bool:
        return project in (None, home) or self.is_shared(home)

    def _index(self, entry: AutomationEntry) -> None:
        self.automations[entry.id] = self._by_trigger[entry.trigger.kind][entry.id] = entry
        if entry.status not in LISTENING:
            return
        if entry.endpoint and entry.endpoint.enabled:
            self._by_endpoint[entry.endpoint.lookup] = entry
        if entry.trigger.event:
            self._by_event[entry.trigger.event.name][entry.id] = entry

    def _forget(self, entry: AutomationEntry) -> None:
        del self.automations[entry.id], self._by_trigger[entry.trigger.kind][entry.id]
        if entry.endpoint:
            self._by_endpoint.pop(entry.endpoint.lookup, None)
        if entry.trigger.event:
            self._by_event[entry.trigger.event.name].pop(entry.id, None)
