"""Aligned tables. On a terminal they fit its width; in a pipe nothing is cut."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unicodedata import combining, east_asian_width

from firelane_cli.output import harmless, print_json, say

Columns = Mapping[str, str | Callable[[Any], Any]]
"""Each heading, with the key of its value or a function from the item to it."""

_GAP = "  "
_NARROWEST = 12


def listing(items: Sequence[Any], columns: Columns, as_json: bool, empty: str) -> None:
    if as_json:
        print_json(items)
    elif items:
        say(*table(items, columns))
    else:
        say(empty, err=True)


def table(items: Sequence[Any], columns: Columns) -> list[str]:
    """Columns are cut from the right. The first never is, since it is what the next command takes."""
    rows = [list(columns), *(_cells(item, columns) for item in items)]
    widths = _widths(rows)
    return [_line(row, widths) for row in rows]


class Stream:
    """A table whose rows are printed as they come. Its columns widen as they need to."""

    def __init__(self, columns: Columns, least: Mapping[str, int]) -> None:
        self._columns = columns
        self._widest = [name.ljust(least.get(name, 0)) for name in columns]

    def begin(self, items: Sequence[Any]) -> None:
        self._print(list(self._columns), *(_cells(item, self._columns) for item in items))

    def add(self, item: Any) -> None:
        self._print(_cells(item, self._columns))

    def _print(self, row: list[str], *coming: list[str]) -> None:
        self._widest = [max(column, key=_width) for column in zip(self._widest, row, *coming, strict=True)]
        say(_line(row, _widths([self._widest])))


def _cells(item: Any, columns: Columns) -> list[str]:
    values = (item[pick] if isinstance(pick, str) else pick(item) for pick in columns.values())
    return ["-" if value in (None, "") else harmless(str(value)) for value in values]


def _line(row: Sequence[str], widths: Sequence[int]) -> str:
    cut = (_cut(cell, width) for cell, width in zip(row, widths, strict=False))
    return _GAP.join(cell + " " * (w - _width(cell)) for cell, w in zip(cut, widths, strict=True)).rstrip()


def _widths(rows: list[list[str]]) -> list[int]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return _fitted(widths, shutil.get_terminal_size().columns) if sys.stdout.isatty() else widths


def _fitted(widths: list[int], room: int) -> list[int]:
    """Narrow the last column, and drop it once that is not enough."""
    while len(widths) > 1 and (excess := sum(widths) + len(_GAP) * (len(widths) - 1) - room) > 0:
        *widths, last = widths
        if last - excess >= _NARROWEST:
            widths.append(last - excess)
    return widths


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return text + "…"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)
