"""Which folders the catalog wants watched."""

from typing import NamedTuple

from firelane_contracts import ids
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AutomationEntry, MailboxEntry


class Watch(NamedTuple):
    """A folder, and all that its watcher depends on."""

    mailbox: MailboxEntry
    folder: str
    automations: list[AutomationEntry]
    sealed_secrets: list[str | None]


class Orphan(NamedTuple):
    """An active automation whose mailbox is gone, or out of its project's reach."""

    automation: AutomationEntry
    mailbox: str


def wanted(catalog: Catalog) -> dict[str, Watch | Orphan]:
    """By the name of their lease. Automations on one folder share a connection: servers allow few."""
    watches: dict[str, Watch] = {}
    orphans: dict[str, Orphan] = {}
    for entry in catalog.with_trigger("mailbox"):
        if entry.status != "active" or (trigger := entry.trigger.mailbox) is None:
            continue
        if (mailbox := catalog.mailbox(trigger.name, entry.project)) is None:
            orphans[f"mailbox/{entry.id}"] = Orphan(entry, trigger.name)
            continue
        folder = "INBOX" if trigger.folder.upper() == "INBOX" else trigger.folder
        watch = Watch(mailbox, folder, [], _sealed_secrets(catalog, mailbox))
        watches.setdefault(f"mailbox/{ids.derived(trigger.name, folder)}", watch).automations.append(entry)
    return {**watches, **orphans}


def _sealed_secrets(catalog: Catalog, entry: MailboxEntry) -> list[str | None]:
    secrets = (catalog.secret(name, entry.project) for name in entry.mailbox.secrets())
    return [secret.value if secret else None for secret in secrets]
