"""The rows and entries that planned edits come to, apart from the automations' states."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, update

from firelane_api.callers import Caller
from firelane_api.operations.applying.edits import Edit
from firelane_contracts import jsontext
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.steps import walk
from firelane_contracts.entries import Entry, MailboxEntry, Removed, key_of
from firelane_contracts.model import Model
from firelane_contracts.plans import Plan
from firelane_platform.database.bulk import Bulk, inserts, update_by
from firelane_platform.database.sql import among, upsert
from firelane_store import audit, catalog
from firelane_store.schema.definitions import awaited, definitions, tags, versions

_CREATE = inserts(definitions)
_UPDATE = update_by(definitions.c.id, "version", "updated_at")
_VERSIONS = inserts(versions)
_TAGS = inserts(tags)
_AWAITED = Bulk(lambda connection: upsert(connection, awaited).on_conflict_do_nothing())

_VERBS = {"created": "create", "updated": "update", "trashed": "trash"}


class Rows:
    """Made before the transaction, which then has only to hand them over."""

    def __init__(self, edits: Sequence[Edit], caller: Caller, now: float) -> None:
        self._caller = caller
        self._now = now
        self._created: list[dict[str, Any]] = []
        self._updated: list[dict[str, Any]] = []
        self._versions: list[dict[str, Any]] = []
        self._tags: list[dict[str, Any]] = []
        self._awaited: set[tuple[str, str]] = set()
        self._entries: list[Entry] = []
        self._changes: list[audit.Change] = []
        self._trashed_at: dict[float | None, list[str]] = {now: [], None: []}
        for edit in edits:
            if edit.saved is not None:
                self._save(edit, edit.saved)
            elif edit.action == "trashed" and edit.kind != "automation":
                self._trash(edit)

    def write(self, connection: Connection) -> None:
        _CREATE(connection, self._created)
        _UPDATE(connection, self._updated)
        _VERSIONS(connection, self._versions)
        connection.execute(delete(tags).where(among(tags.c.automation_id, [r["key"] for r in self._updated])))
        _TAGS(connection, self._tags)
        _AWAITED(connection, [{"event": event, "paths": paths} for event, paths in sorted(self._awaited)])
        for at, ids in self._trashed_at.items():
            connection.execute(update(definitions).where(among(definitions.c.id, ids)).values(trashed_at=at))
        catalog.publish(connection, self._entries)
        audit.record(connection, self._caller.name, self._now, self._changes)

    def _save(self, edit: Edit, saved: Model) -> None:
        now, row = self._now, {"version": edit.version, "updated_at": self._now}
        identity = {"id": edit.id, "name": edit.name, "project": edit.project}
        if edit.stored is None:
            born = {"kind": edit.kind, "owner": self._caller.id, "created_at": now, "trashed_at": None}
            self._created.append(row | identity | born)
        else:
            self._updated.append(row | {"key": edit.id})
            if edit.stored.trashed_at and edit.kind != "automation":
                self._trashed_at[None].append(edit.id)
        content = saved.encode() if isinstance(saved, Plan) else jsontext.dumps(saved.written())
        self._versions.append(
            {
                "definition_id": edit.id,
                "version": edit.version,
                "content": content,
                "author": self._caller.name,
                "at": now,
            }
        )
        if isinstance(saved, Mailbox):
            self._entries.append(
                MailboxEntry(
                    key=key_of("mailbox", edit.name),
                    mailbox=saved,
                    id=edit.id,
                    name=edit.name,
                    project=edit.project,
                )
            )
        elif isinstance(saved, Plan):
            self._index(saved)
        self._note(edit)

    def _index(self, plan: Plan) -> None:
        automation = plan.automation
        if automation:
            self._tags += [{"automation_id": plan.id, "tag": tag} for tag in set(automation.tags)]
        for _, step in walk((automation.steps if automation else plan.target.steps) or []):
            if wait := step.wait_for_event:
                self._awaited.add((wait.event, json.dumps(sorted(wait.match))))

    def _trash(self, edit: Edit) -> None:
        self._trashed_at[self._now].append(edit.id)
        if edit.kind == "mailbox":
            self._entries.append(Removed(key=key_of("mailbox", edit.name)))
        self._note(edit)

    def _note(self, edit: Edit) -> None:
        # Paths alone: the versions hold the values, and a literal credential among them stays there.
        detail = {"version": edit.version, "changed": [difference["path"] for difference in edit.diff[:50]]}
        self._changes.append(audit.Change(_VERBS[edit.action], edit.kind, edit.name, detail))
