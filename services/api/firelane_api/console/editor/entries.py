"""The control for a value that is typed, ticked or picked."""

from datetime import datetime
from typing import Any

from firelane_api.console.editor import drafts, spellings, wording
from firelane_api.console.editor.controls import Control, Entry, Tick
from firelane_api.console.editor.pickers import Pickers
from firelane_api.console.editor.shapes import Shape
from firelane_contracts.model import Place

_DOCUMENTS = ("json", "data")
"""Keys that may hold any value, and usually hold an object."""


def control(shape: Shape, place: Place, value: Any, pickers: Pickers, given: dict[str, Any]) -> Control:
    is_truth = shape.types == {"boolean"}
    if is_truth and isinstance(shape.default, bool) and (isinstance(value, bool) or value is drafts.ABSENT):
        return Tick(place=place, value=value, default=shape.default, **given)
    spelling, style = _kind(shape, place)
    entry = Entry(place=place, value=value, spelling=spelling, style=style, **given)
    if entry.spelling is spellings.JSON:
        entry.style = "long code tokens"
    elif choices := [True, False] if is_truth else shape.choices:
        _offer(entry, {spelling.show(one): _named(place, one) for one in choices}, shape.default)
    elif pick := pickers.names(place):
        entry.reshapes, entry.help = pick.reshapes, entry.help if pick.names else pick.if_none or entry.help
        if pick.closed and not shape.item:
            _offer(entry, {name: name for name in pick.names}, shape.default)
        else:
            entry.suggestions = pick.names
    if place[-2:] == ("schedule", "at") and _is_local_time(entry.text):
        entry.input_type, entry.style, entry.help = "datetime-local", "short", ""
    has_default = shape.default not in (None, "", [], {})
    entry.placeholder = spelling.show(shape.default) if has_default else wording.example(place)
    return entry


def _is_local_time(text: str) -> bool:
    """A date picker would empty itself of any other spelling."""
    try:
        return not text or datetime.fromisoformat(text).strftime("%Y-%m-%dT%H:%M") == text
    except ValueError:
        return False


def _kind(shape: Shape, place: Place) -> tuple[spellings.Spelling, str]:
    key, types = place[-1], shape.types
    if shape.item and "any" in shape.item.types and shape.plain:
        return spellings.LOOSE, "tokens"
    if shape.item and not (shape.item.item or shape.item.entry):
        item, style = _kind(shape.item, place)
        return spellings.listing(item), "list tokens" if "tokens" in style else "list"
    if types == {"string"}:
        brief = shape.is_patterned or shape.choices
        return (spellings.WORD, "short") if brief else (spellings.TEXT, "tokens")
    if shape.takes_tokens:
        return spellings.TEXT, "long tokens" if key in wording.PROSE else "tokens"
    if types <= {"integer", "number", "boolean"}:
        return spellings.LOOSE, "short"
    if types & {"object", "array"} or key in _DOCUMENTS or isinstance(key, int):
        return spellings.JSON, ""
    return spellings.LOOSE, "tokens"


def _named(place: Place, choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return str(choice) if place[0] == "inputs" and len(place) == 2 else wording.option(place[-1], str(choice))


def _offer(entry: Entry, options: dict[str, str], default: Any) -> None:
    """The default is chosen by writing nothing, and what is written stays on offer though it is unknown."""
    usual = "" if default is None else entry.spelling.show(default)
    if usual in options and entry.text != usual:
        options = {"" if key == usual else key: label for key, label in options.items()}
    elif usual not in options:
        options = {"": "Choose…" if entry.required else "Not set"} | options
    entry.options = options if entry.text in options else options | {entry.text: entry.text}
    entry.reshapes = True
