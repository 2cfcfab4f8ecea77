"""The HTML of a print template, with each value written as text for the place where it lands."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from firelane_contracts.fields.values import Names
from firelane_contracts.printing.layouts import Block, Piece, Slot, is_link
from firelane_contracts.seen import Seen
from firelane_contracts.templates import Path, RenderError, spelled
from firelane_contracts.tokens import MISSING, dig, prose

MAX_ROWS = 10_000
MAX_SIZE = 8 * 2**20

_MOST_NOTES = 50
_LEAST_COST = 8
"""Of a piece, so that tokens with nothing in them cannot be repeated without end."""
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_CSS_WORD = re.compile(r"#?[A-Za-z0-9.%-]*")


class Named(NamedTuple):
    """Stands for any value, in a preview that has none."""

    path: Path


@dataclass
class Filled:
    html: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    """The blobs that it shows as `attachment:NAME`, each with the token that named it."""
    notes: list[str] = field(default_factory=list)


def filled(pieces: list[Piece], roots: Callable[[Path], Any], public_url: str = "") -> Filled:
    """`roots` gives the value at a path, or MISSING. Raises RenderError."""
    filling = _Filling(roots, public_url)
    filling.result.html = "".join(filling.written(pieces, None))
    return filling.result


class _Row(NamedTuple):
    path: Path
    value: Any
    """MISSING for one that only its path leads to, such as a linked record."""


class _Filling:
    def __init__(self, roots: Callable[[Path], Any], public_url: str) -> None:
        self.result = Filled()
        self._roots = roots
        self._public_url = public_url
        self._room = MAX_SIZE
        self._rows = 0

    def written(self, pieces: list[Piece], row: _Row | None) -> Iterator[str]:
        for piece in pieces:
            if isinstance(piece, Block):
                text = ""
                for inner in self._passes(piece, row):
                    yield from self.written(piece.pieces, inner)
            else:
                text = piece if isinstance(piece, str) else self._slot(piece, self._find(piece.path, row)[1])
            self._room -= max(len(text), _LEAST_COST)
            if self._room < 0:
                raise RenderError(f"The filled template comes to more than {MAX_SIZE >> 20} MB")
            yield text

    def _find(self, path: Path, row: _Row | None) -> _Row:
        if row is None or path[0] != "item":
            return _Row(path, self._roots(path))
        whole = (*row.path, *path[1:])
        if isinstance(row.value, Seen):
            return _Row(whole, row.value.at(path[1:], self._public_url))
        return _Row(whole, self._roots(whole) if row.value is MISSING else dig(row.value, path[1:]))

    def _passes(self, block: Block, row: _Row | None) -> list[_Row | None]:
        path, value = self._find(block.path, row)
        if block.directive != "data-each":
            holds = value is not MISSING and bool(value.strip() if isinstance(value, str) else value)
            return [row] if holds == (block.directive == "data-if") else []
        items = self._items(block.path, value)
        self._rows += len(items)
        if self._rows > MAX_ROWS:
            raise RenderError(f"A template can repeat at most {MAX_ROWS:,} rows")
        return [_Row((*path, str(number)), item) for number, item in enumerate(items)]

    def _items(self, path: Path, value: Any) -> list[Any]:
        if isinstance(value, Names | Named):
            return [MISSING] * (len(value.ids) if isinstance(value, Names) else 2)
        if not isinstance(items := self._noted(path, value), list | None):
            raise RenderError(f"data-each needs a list, and {spelled(path)} is not one")
        return items or []

    def _slot(self, slot: Slot, value: Any) -> str:
        if slot.landing == "image":
            return html.escape(self._image(slot.path, value))
        text = spelled(slot.path) if isinstance(value, Named) else prose(self._noted(slot.path, value))
        text = _UNPRINTABLE.sub("", text)
        match slot.landing:
            case "style":
                return text if _CSS_WORD.fullmatch(text) else "".join(f"\\{ord(c):06x} " for c in text)
            case "in_link":
                return quote(text, safe="@")
            case "link" if not is_link(text):
                if text and not isinstance(value, Named):
                    self._note(f"{spelled(slot.path)} is not a web, mail or phone address, so it is no link.")
                return ""
        return html.escape(text)

    def _image(self, path: Path, value: Any) -> str:
        newest = value[-1] if isinstance(value, list) else value
        if isinstance(newest, Named):
            return ""
        if isinstance(newest, str) and newest.lower().startswith("data:image/"):
            return _UNPRINTABLE.sub("", newest)
        blob = newest.get("blob") or newest.get("id") if isinstance(newest, dict) else None
        if not isinstance(blob, str):
            raise RenderError(f"{spelled(path)} is no attachment or data:image/ URL, and nothing is fetched")
        self.result.files[blob] = path
        return f"attachment:{blob}"

    def _noted(self, path: Path, value: Any) -> Any:
        if value is not MISSING:
            return value
        self._note(f"{spelled(path)} is missing, so it was left empty.")
        return None

    def _note(self, note: str) -> None:
        if note not in self.result.notes and len(self.result.notes) < _MOST_NOTES:
            self.result.notes.append(note)
