"""Putting each problem at the control that it is about."""

import re
from collections.abc import Iterable

from firelane_api.console.editor import drafts, wording
from firelane_api.console.editor.controls import Control, Entry, Group
from firelane_api.console.editor.repeats import Steps
from firelane_contracts.problems import Problem

_MISSING = re.compile(r'the (?:key|argument) "(.+)" is missing')


def place(form: Group, problems: Iterable[Problem], *, unfilled_too: bool) -> None:
    """Before a first try at saving, nobody is told off for what they have not come to yet."""
    by_place = {control.place: control for control in form.walk() if control.role in ("", "clauses")}
    by_place |= {
        c.place: c for c in form.walk() if c.role == "name" and str(c.place[-1]).endswith(drafts.MARK)
    }
    for path, message in problems:
        if missing := _MISSING.fullmatch(message):
            boxes = [(*path, missing[1]), (*path, "with", missing[1])]
            path, message = next(((box, drafts.FILL_IN) for box in boxes if box in by_place), (path, message))
        control = next(by_place[path[:n]] for n in range(len(path), -1, -1) if path[:n] in by_place)
        if isinstance(control, Steps) and not control.items:
            message = "add at least one step"
        elif isinstance(control, Group) and control.choice and " needs one of: " in message:
            control, message = control.choice, "choose one of these"
        elif isinstance(control, Entry) and control.options and message == drafts.FILL_IN:
            message = "choose one of these"
        if unfilled_too or _was_typed(control, message):
            control.errors.append(wording.sentence(message))


def _was_typed(control: Control, message: str) -> bool:
    return isinstance(control, Entry) and control.is_filled and message != drafts.FILL_IN
