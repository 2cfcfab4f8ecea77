"""Automations, workflows and agents that an apply leaves referring to a field that is gone."""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.operations.applying.edits import Edit, Edits
from firelane_api.operations.defined import WITH_CONTENT
from firelane_contracts import jsontext
from firelane_contracts.definitions.tables import folded
from firelane_contracts.problems import Problem
from firelane_store.schema.definitions import definitions

_RUNNING = WITH_CONTENT.where(
    definitions.c.kind.in_(("automation", "workflow", "agent")), definitions.c.trashed_at.is_(None)
).order_by(definitions.c.name)
_TOKEN = re.compile(r"\{\{([^{}]*)\}\}")


def left_behind(
    connection: Connection, caller: Caller, edits: Edits, table: Edit, gone: list[str]
) -> list[Problem]:
    """Those that name both a field in `gone` and its table, or a table that links to that one."""
    if not gone:
        return []
    tables = {table.name} | {
        name
        for (kind, name), stored in edits.snapshot.stored.items()
        if kind == "table" and any(use.name == table.name for use in stored.definition.uses())
    }
    edited = {edit.id for edit in edits.all if edit.action != "unchanged"}
    problems = []
    for row in connection.execute(_RUNNING.where(caller.readable(definitions.c.project))).all():
        if row.id in edited or not any(f'"{name}"'.encode() in row.content for name in tables):
            continue
        words = set(_words(jsontext.loads(row.content)))
        # What is said of the table itself also goes to its maintainers, who may not see the other project.
        seen = edits.snapshot.reaches(table.project, row.project)
        place, who = table.place if seen else (*table.place, "fields"), f"the {row.kind} {row.name!r}"
        used = (name for name in gone if folded(name) in words)
        problems += [Problem(place, f"{who} still uses the field {name!r}") for name in used]
    return problems


def _words(value: Any, key: str = "") -> Iterator[str]:
    """All that could name a field: the segments of paths, and what stands where a field's name goes."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from [folded(inner)] if key in ("fields", "set", "increase", "decrease") else []
            yield from _words(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, key)
    elif isinstance(value, str):
        paths = [value] if key in ("field", "fields", "link", "save_to", "sort") else _TOKEN.findall(value)
        yield from (folded(segment) for path in paths for segment in path.split("."))
