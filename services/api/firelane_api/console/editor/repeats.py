"""The controls whose parts are added, removed and reordered: rows, steps and conditions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from firelane_api.console.editor import drafts, spellings
from firelane_api.console.editor.controls import Control, Entry, Posted
from firelane_api.console.editor.drafts import ABSENT, BLANK

NOT_EMPTY = "is_not_empty"
"""Offered as a comparison of its own, and written as `is_empty: false`."""

_ONE_OF = spellings.listing(spellings.LOOSE, or_token=True)


@dataclass(kw_only=True)
class Rows(Control):
    """An object whose keys the author names."""

    macro = "rows"
    rows: list[tuple[Entry, Control]]
    seed: Any = ""

    def parts(self) -> list[Control]:
        return [part for row in self.rows for part in row]

    def read(self, posted: Posted) -> Any:
        after: dict[str, Any] = {}
        for name, control in self.rows:
            if name.asked(posted, "remove") is not None:
                continue
            key, typed = str(name.place[-1]), name.typed(posted)
            if typed != name.text or key in after or key.endswith(drafts.MARK):
                key = drafts.free_key(after, typed.strip())
            after[key] = control.read(posted)
        if self.asked(posted, "add") is not None:
            after[drafts.free_key(after, "")] = self.seed
        return after or (self.empty if self.rows else self.value)


@dataclass(kw_only=True)
class Items(Control):
    """A list whose order matters."""

    macro = "items"
    items: list[Control]
    seeds: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """What can be added."""

    def parts(self) -> list[Control]:
        return self.items

    def read(self, posted: Posted) -> Any:
        return self._arranged(posted) or (self.empty if self.items else self.value)

    def _arranged(self, posted: Posted) -> list[Any]:
        values = [item.read(posted) for item in self.items]
        for number, item in enumerate(self.items):
            if item.asked(posted, "remove") is not None:
                values[number] = ABSENT
            elif item.asked(posted, "up") is not None:
                values.insert(max(number - 1, 0), values.pop(number))
            elif item.asked(posted, "down") is not None:
                values.insert(number + 1, values.pop(number))
        if (kind := self.asked(posted, "add")) is not None and kind in self.seeds:
            values.append(self.seeds[kind]())
        return [value for value in values if value is not ABSENT]


@dataclass(kw_only=True)
class Steps(Items):
    macro = "steps"


@dataclass(kw_only=True)
class Clauses(Items):
    """`all` or `any` of some conditions. One comparison on its own is shown as such a list too."""

    macro = "clauses"
    joiner: Entry
    lone: bool = False

    def parts(self) -> list[Control]:
        return [self.joiner, *self.items]

    def read(self, posted: Posted) -> Any:
        values = self._arranged(posted)
        if not values:
            return self.empty if self.items else self.value
        return values[0] if self.lone and len(values) == 1 else {self.joiner.typed(posted): values}


@dataclass(kw_only=True)
class Comparison(Control):
    macro = "comparison"
    subject: Entry
    operator: Entry
    operand: Entry | None

    def parts(self) -> list[Control]:
        return [self.subject, self.operator, *filter(None, [self.operand])]

    def read(self, posted: Posted) -> Any:
        subject, operator = self.subject.read(posted), self.operator.typed(posted)
        if operator == self.operator.text:
            operand = {operator: self.operand.read(posted)} if self.operand else {}
            return self.value | {"field": subject} | operand
        if operator in ("is_empty", NOT_EMPTY):
            return {"field": subject, "is_empty": operator == "is_empty"}
        text = self.operand.typed(posted) if self.operand else ""
        return {"field": subject, operator: operand_spelling(operator).read(text) if text.strip() else BLANK}


def operand_spelling(operator: str) -> spellings.Spelling:
    return _ONE_OF if operator in ("in", "not_in") else spellings.LOOSE
