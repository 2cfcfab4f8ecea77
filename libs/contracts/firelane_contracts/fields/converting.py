"""Carrying stored values from one version of a table to the next.

A record is stored with the version that wrote it and converted when it is read, so changing a table rewrites
nothing. A value whose field is gone, or cannot hold it, is set aside under a key that starts with `~`.
"""

from typing import Any

from firelane_contracts.definitions.tables import LISTS, Table, TableField, folded
from firelane_contracts.fields.records import BadValue
from firelane_contracts.fields.values import as_text, is_empty, parse

ASIDE = "~"


class Conversion:
    def __init__(self, old: Table, new: Table) -> None:
        self.old, self.new = old, new
        renamed = {
            source: name
            for name, field in new.fields.items()
            if field.was and (source := old.named(field.was)) and not old.named(name)
        }
        self.becomes = {name: renamed.get(name) or new.named(name) for name in old.fields}
        """Each old field's new name, or None if it is removed."""
        self.retyped = {
            name: to for name, to in self.becomes.items() if to and _narrows(old.fields[name], new.fields[to])
        }
        self.added = [name for name in new.fields if name not in self.becomes.values()]

    def __call__(self, stored: dict[str, Any]) -> dict[str, Any]:
        values = {}
        for name, value in stored.items():
            try:
                to = name if name.startswith(ASIDE) else self.becomes.get(name)
                if to is not None:
                    values[to] = self.converted(name, value) if name in self.retyped else value
                    continue
            except BadValue:
                pass
            if not is_empty(value):
                values[_aside(name, self.old.fields[name])] = value
        for name in (*self.added, *self.retyped.values()):
            self._bring_back(values, name)
        return values

    def converted(self, name: str, value: Any) -> Any:
        """The value of the retyped field `name`. Raises BadValue."""
        old, new = self.old.fields[name], self.new.fields[self.retyped[name]]
        if is_empty(value) or (value is False and new.kind != "text"):
            return parse(new, None)
        if old.kind in LISTS or new.kind in LISTS:
            raise BadValue(f"a value of {described(old)} cannot become one of {described(new)}")
        return _scalar(new, value)

    def _bring_back(self, values: dict[str, Any], name: str) -> None:
        field = self.new.fields[name]
        key = _aside(name, field)
        if key in values and is_empty(values.get(name)):
            try:
                values[name] = values[key] if field.kind in LISTS else _scalar(field, values[key])
            except BadValue:
                return
            del values[key]


def described(field: TableField) -> str:
    return f"link to {field.link}" if field.link else field.kind


def _scalar(field: TableField, value: Any) -> Any:
    text = as_text(value)
    return parse(field, text if text in (field.choice or ()) else field.renamed.get(text, text))


def _narrows(old: TableField, new: TableField) -> bool:
    return described(old) != described(new) or not set(old.choice or ()) <= set(new.choice or ())


def _aside(name: str, field: TableField) -> str:
    return ASIDE.join(("", described(field) if field.kind in LISTS else "", folded(name)))
