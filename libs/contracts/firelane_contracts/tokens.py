"""Filling in `{{ dotted.path }}` tokens. A token is a lookup in data, and its value is never read again."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from enum import Enum
from typing import Any, Final
from urllib.parse import quote_plus

from firelane_contracts import jsontext
from firelane_contracts.escaping import filled_url, one_line, quoted_in_json
from firelane_contracts.templates import (
    ROOTS,
    MissingValue,
    Path,
    RenderError,
    Template,
    compiled,
    paths,
    spelled,
)

__all__ = [
    "MAX_SIZE",
    "MISSING",
    "ROOTS",
    "Listed",
    "MissingValue",
    "RenderError",
    "Scope",
    "dig",
    "paths",
    "prose",
]

MAX_SIZE = 64 * 1024 * 1024


class _Missing(Enum):
    MISSING = "missing"


MISSING: Final = _Missing.MISSING


class Listed(list[Any]):
    """A list that prose shows as its items with commas between."""


def dig(value: Any, path: Sequence[str]) -> Any:
    """What mapping keys and list indexes lead to, or MISSING."""
    for key in path:
        if isinstance(value, (dict, Mapping)):  # dict first: the abstract check is slower
            value = value.get(key, MISSING)
        elif isinstance(value, (list, tuple)) and key.isdecimal() and len(key) < 19 and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def prose(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, Listed):
        return ", ".join(map(prose, value))
    return value.isoformat() if isinstance(value, date) else _json(value)


def _json(value: Any) -> str:
    return jsontext.dumps(value).decode()


class Scope:
    """The values of one run. `roots` gives the value at a whole path, or MISSING."""

    __slots__ = ("_room", "_roots", "notes")

    def __init__(self, roots: Callable[[Path], Any]) -> None:
        self._roots = roots
        self._room = MAX_SIZE
        self.notes: list[str] = []

    def find(self, path: Sequence[str]) -> Any:
        """The value, or MISSING without a note. A missing secret raises MissingValue."""
        value = self._roots(tuple(path))
        if path[0] == "secrets" and (value is MISSING or value is None):
            raise MissingValue(f"the secret {spelled(tuple(path))} is not set")
        return value

    def text(self, template: str) -> str:
        return self._encoded(template, str)

    def html(self, template: str) -> str:
        return self._encoded(template, html.escape)

    def header(self, template: str) -> str:
        return self._encoded(template, one_line)

    def form_text(self, template: str) -> str:
        return self._encoded(template, lambda text: quote_plus(text, errors="surrogatepass"))

    def value(self, template: Any) -> Any:
        """Fill in every string and key, however nested. A lone token keeps its JSON type."""
        self._room = MAX_SIZE
        return self._value(template)

    def required(self, template: str, what: str) -> str:
        """As `text`, but a token that is missing, null or empty raises MissingValue."""
        self._room = MAX_SIZE
        parts = compiled(template)
        return self._joined(parts, (self._filled(path, what) for path, _ in parts.tokens))

    def url(self, template: str) -> str:
        """A lone token is the whole URL. Otherwise each value is encoded for the part it lands in."""
        if "{{" not in template:
            return template
        self._room = MAX_SIZE
        parts = compiled(template.strip())
        if parts.lone:
            return self._counted(self._filled(parts.lone, "the URL")).strip()
        values = [self._counted(prose(self._present(path, "the URL"))) for path, _ in parts.tokens]
        self._room = MAX_SIZE
        return self._counted(filled_url(parts, values))

    def json_text(self, template: str) -> str:
        """Text that is JSON: a value is string content inside quotes, and a JSON value outside them."""
        if "{{" not in template:
            return template
        self._room = MAX_SIZE
        if lone := compiled(template.strip()).lone:
            whole = self._noted(lone)
            return self._counted(whole if isinstance(whole, str) else _json(whole))
        parts = compiled(template)
        values = zip((self._noted(path) for path, _ in parts.tokens), quoted_in_json(template), strict=True)
        return self._joined(parts, (_json(prose(v))[1:-1] if quoted else _json(v) for v, quoted in values))

    def _encoded(self, template: str, encode: Callable[[str], str]) -> str:
        if "{{" not in template:
            return template
        self._room = MAX_SIZE
        return self._prose(compiled(template), encode)

    def _prose(self, parts: Template, encode: Callable[[str], str] = str) -> str:
        return self._joined(parts, (encode(prose(self._noted(path))) for path, _ in parts.tokens))

    def _value(self, template: Any) -> Any:
        if isinstance(template, str):
            if "{{" not in template:
                return template
            parts = compiled(template)
            if not parts.lone:
                return self._prose(parts)
            value = self._noted(parts.lone)
            return self._counted(value) if isinstance(value, str) else value
        if isinstance(template, (list, tuple)):
            return [self._value(item) for item in template]
        if isinstance(template, (dict, Mapping)):
            filled = {prose(self._value(key)): self._value(item) for key, item in template.items()}
            if len(filled) < len(template):
                raise RenderError("two keys of one object are the same once their tokens are filled in")
            return filled
        return template

    def _joined(self, parts: Template, values: Iterable[str]) -> str:
        pieces = [parts.head]
        for (_, tail), value in zip(parts.tokens, values, strict=True):
            pieces += (self._counted(value), tail)
        return "".join(pieces)

    def _counted(self, text: str) -> str:
        self._room -= len(text)
        if self._room < 0:
            raise RenderError(f"the tokens' values come to more than {MAX_SIZE >> 20} MB")
        return text

    def _noted(self, path: Path) -> Any:
        value = self.find(path)
        if value is not MISSING:
            return value
        note = f"{spelled(path)} is missing, so it was left empty."
        if note not in self.notes:
            self.notes.append(note)
        return None

    def _present(self, path: Path, what: str) -> Any:
        value = self.find(path)
        if value is MISSING or value is None:
            state = "null" if value is None else "missing"
            raise MissingValue(f"{spelled(path)} is {state}, and {what} needs it")
        return value

    def _filled(self, path: Path, what: str) -> str:
        text = prose(self._present(path, what))
        if not text or text.isspace():
            raise MissingValue(f"{spelled(path)} is empty, and {what} needs it")
        return text
