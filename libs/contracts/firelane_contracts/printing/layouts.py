"""A print template cut into markup, tokens that know where they land, and parts that repeat or go.

Tags are written out afresh with every attribute quoted, so a token can only land where its slot says.
"""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from firelane_contracts.definitions.printing import Paper, PrintTemplate
from firelane_contracts.templates import Path, RenderError, compiled, spelled

MAX_NESTING = 20

Landing = Literal["text", "style", "link", "in_link", "image"]

_DIRECTIVES = ("data-each", "data-if", "data-unless")
_VOID = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
_ADDRESSES = ("src", "srcset", "href", "xlink:href", "xml:base", "data", "background", "poster")
# While the HTML is parsed, a token is its number between two NULs, which no definition can hold.
_MARK = re.compile("\0([0-9]+)\0")
_CSS_ADDRESS = re.compile(r"""(?:url\(|@import)\s*+(?:"[^"]*+|'[^']*+|[^)\n]*+)""", re.IGNORECASE)
_LINK = re.compile(r"https?://|mailto:|tel:|#", re.IGNORECASE)


class Slot(NamedTuple):
    path: Path
    landing: Landing


class Block(NamedTuple):
    directive: str
    path: Path
    pieces: list["Piece"]


Piece = str | Slot | Block


class BadLayout(RenderError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def layout(template: PrintTemplate) -> list[Piece]:
    """Raises BadLayout."""
    sheet = f"<!doctype html><style>{_rules(template.page)}</style>"
    return [sheet, *_read("css", template.css), *_read("html", template.html)]


def paths_read(pieces: list[Piece], row: Path | None = None) -> Iterator[Path]:
    """Every token, with a repeated `item` spelled as the first of its list."""
    for piece in pieces:
        if not isinstance(piece, str):
            path = (*row, *piece.path[1:]) if row and piece.path[0] == "item" else piece.path
            yield path
            if isinstance(piece, Block):
                yield from paths_read(piece.pieces, (*path, "0") if piece.directive == "data-each" else row)


def is_link(text: str) -> bool:
    return bool(_LINK.match(text))


def _rules(page: Paper) -> str:
    foot = '@bottom-center { content: counter(page) " / " counter(pages); font-size: 9pt; color: #555 }'
    return (
        f"@page {{ size: {page.size}{' landscape' * page.landscape}; margin: {page.margin};"
        f" {foot * page.numbers} }}"
        "html { font: 10pt/1.4 sans-serif; overflow-wrap: break-word } body { margin: 0 }"
        "img { max-width: 100% } tr { break-inside: avoid }"
    )


@lru_cache(maxsize=32)
def _read(key: str, source: str) -> list[Piece]:
    try:
        if "\0" in source:
            raise RenderError("text cannot hold the character U+0000")
        if key == "css" and "</style" in source.lower():
            raise RenderError("write the rules alone, without <style>")
        return _Reader().read(f"<style>{source}</style>" if key == "css" else source.removeprefix("\ufeff"))
    except RenderError as error:
        raise BadLayout(key, str(error)) from None


class _Open(NamedTuple):
    """An element with a directive, whose end tag is still to come."""

    tag: str
    depth: int
    line: int
    outside: list[Piece]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._paths: list[Path] = []
        self._pieces: list[Piece] = []
        self._open: list[_Open] = []
        self._depths: dict[str, int] = {}

    def read(self, source: str) -> list[Piece]:
        parts = compiled(source)
        self._paths = [path for path, _ in parts.tokens]
        if secret := next((path for path in self._paths if path[0] == "secrets"), None):
            raise RenderError(f"{spelled(secret)} is a secret, and a secret cannot be printed")
        try:
            self.feed(parts.head + "".join(f"\0{n}\0{tail}" for n, (_, tail) in enumerate(parts.tokens)))
        except AssertionError:  # How the parser refuses `<![`.
            raise self._fault("this is not HTML") from None
        # Closing on an unfinished tag takes quadratic time in some versions of Python.
        if self.cdata_elem or "<" in self.rawdata:
            raise self._fault("a tag, a quote or a comment is not closed")
        self.close()
        if self._open:
            tag, _, line, _ = self._open[-1]
            raise RenderError(f"line {line}: this <{tag}> and each <{tag}> in it need an end tag")
        return self._pieces

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._start(tag, attrs, ">")
        if tag in _VOID:
            self._end(tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._start(tag, attrs, "/>")
        self._end(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in _VOID and "\0" not in tag:
            self._pieces.append(f"</{tag}>")
            self._end(tag)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem == "style":
            self._add(self._style(data), "style", escaped=False)
        elif self.cdata_elem != "script":
            self._add(data, "text")

    def _start(self, tag: str, attrs: list[tuple[str, str | None]], end: str) -> None:
        attributes = {name: value or "" for name, value in reversed(attrs)}
        if any("\0" in name for name in (tag, *attributes)):
            raise self._fault("a token can be an attribute's value, but not a name")
        self._depths[tag] = self._depths.get(tag, 0) + 1
        for name in (name for name in _DIRECTIVES if name in attributes):
            self._enter(tag, name, attributes.pop(name))
        if tag == "img" and _MARK.fullmatch(source := attributes.get("src", "").strip()):
            self._enter(tag, "data-if", source)
        self._pieces.append(f"<{tag}")
        for name, value in attributes.items():
            self._pieces.append(f' {html.escape(name)}="')
            self._add(value.strip() if name in _ADDRESSES else value, self._landing(tag, name, value.strip()))
            self._pieces.append('"')
        self._pieces.append(end)

    def _enter(self, tag: str, directive: str, value: str) -> None:
        if not (mark := _MARK.fullmatch(value.strip())):
            raise self._fault(f'{directive} takes one token, as in {directive}="{{{{webhook.lines}}}}"')
        if len(self._open) == MAX_NESTING:
            raise self._fault(f"data-each and data-if can be nested at most {MAX_NESTING} deep")
        block = Block(directive, self._paths[int(mark[1])], [])
        self._pieces.append(block)
        self._open.append(_Open(tag, self._depths[tag], self.getpos()[0], self._pieces))
        self._pieces = block.pieces

    def _end(self, tag: str) -> None:
        depth = self._depths.get(tag, 0)
        while self._open and self._open[-1][:2] == (tag, depth):
            self._pieces = self._open.pop().outside
        self._depths[tag] = depth - 1

    def _landing(self, tag: str, name: str, value: str) -> Landing:
        if name == "style":
            self._style(value)
            return "style"
        if name not in _ADDRESSES or "\0" not in value:
            return "text"
        lone = _MARK.fullmatch(value)
        if (tag, name) == ("a", "href") and (lone or is_link(value)):
            return "link" if lone else "in_link"
        if (tag, name) == ("img", "src") and lone:
            return "image"
        raise self._fault(
            f"a token cannot be in this {name}: it can be the whole src of an <img>,"
            " or be in the href of an <a> that starts with https://, http://, mailto:, tel: or #"
        )

    def _style(self, css: str) -> str:
        # What a data URL holds is decoded and parsed once more, which no escaping would survive.
        if any("\0" in address[0] for address in _CSS_ADDRESS.finditer(css)):
            raise self._fault('a token cannot be in url() or @import; for a picture use <img src="{{…}}">')
        return css

    def _add(self, text: str, landing: Landing, escaped: bool = True) -> None:
        for number, part in enumerate(_MARK.split(text)):
            if number % 2:
                self._pieces.append(Slot(self._paths[int(part)], landing))
            elif "\0" in part:
                raise self._fault("a token cannot be part of a tag's name")
            elif part:
                self._pieces.append(html.escape(part) if escaped else part)

    def _fault(self, message: str) -> RenderError:
        return RenderError(f"line {self.getpos()[0]}: {message}")
