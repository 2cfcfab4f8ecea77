"""Building plain data from a YAML parser's events, within limits."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from firelane_contracts.jsontext import printable

MAX_DEPTH = 100
MAX_BYTES = 20 * 1024 * 1024
QUOTE_IT = 'a value that holds a token must be quoted, as in "{{webhook.id}}"'

Place = tuple[str | int, ...]

_NODE_WEIGHT = 10
_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
# A leading zero or plus marks a postal code or a phone number, which a number would mangle.
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,999})|0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}")
_FRACTION = re.compile(
    r"-?(?:(?:0|[1-9][0-9]{0,999})(?:\.[0-9]{0,999})?|\.[0-9]{1,999})(?:[eE][-+]?[0-9]{1,3})?"
)


class Refusal(Exception):
    def __init__(self, event: Any, cause: str) -> None:
        super().__init__(cause)
        self.line: int = event.start_mark.line + 1


def unquoted(text: str) -> Any:
    """What a scalar without quotes stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "-.0123456789":
        return text
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if not _FRACTION.fullmatch(text):
        return text
    number = float(text)
    return number if math.isfinite(number) and repr(number) == text else Decimal(text)


class Builder:
    """Reads one document. With `lines`, it also notes where each place starts."""

    def __init__(self, events: Iterator[Any], lines: dict[Place, int] | None = None) -> None:
        self._events = events
        self._lines = lines
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._weight = self._repeated = self._deepest = 0

    def document(self) -> Any:
        data = None
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                value = self._node(next(self._events), ())
                if value is not None and data is not None:
                    raise Refusal(event, "a second YAML document starts here; a file holds one")
                data = data if value is None else value
        return data

    def _node(self, event: Any, place: Place) -> Any:
        kind = type(event).__name__
        if self._lines is not None:
            self._lines.setdefault(place, event.start_mark.line + 1)
        if kind == "AliasEvent":
            return self._alias(event, len(place))
        if event.tag is not None and not (kind == "ScalarEvent" and event.tag == "tag:yaml.org,2002:str"):
            raise Refusal(event, "YAML tags are not supported; quote a value that starts with !")
        weight, deepest = self._weight, self._deepest
        self._weight += _NODE_WEIGHT
        self._deepest = 0
        self._reach(event, len(place))
        if kind == "ScalarEvent":
            value = self._text(event) if event.style or event.tag else unquoted(self._text(event))
        else:
            value = self._mapping(place) if kind == "MappingStartEvent" else self._sequence(place)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._weight - weight, self._deepest - len(place))
        self._deepest = max(deepest, self._deepest)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Refusal(event, f"the file is nested more than {MAX_DEPTH} levels deep")
        self._deepest = max(self._deepest, depth)

    def _text(self, event: Any) -> str:
        text: str = event.value
        self._weight += len(text)
        if text.isascii():
            return text
        # JSON escapes a character past U+FFFF as two halves, which the parser leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise Refusal(event, f"*{printable(event.anchor, 40)} names no anchor that ends before it")
        value, weight, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._weight += weight
        self._repeated += weight
        if self._repeated > MAX_BYTES:
            raise Refusal(event, f"the aliases expand to more than {MAX_BYTES >> 20} MB")
        return value

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self._events)).__name__ != "SequenceEndEvent":
            items.append(self._node(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while (kind := type(event := next(self._events)).__name__) != "MappingEndEvent":
            if kind != "ScalarEvent":
                raise Refusal(event, QUOTE_IT if kind == "MappingStartEvent" else "a key must be text")
            key = self._text(event)
            if key == "<<" and not event.style:
                merged = self._merged(event, self._node(next(self._events), place)) | merged
                continue
            if key in own:
                raise Refusal(event, f'duplicate key "{printable(key, 60)}"')
            if self._lines is not None:
                self._lines[*place, key] = event.start_mark.line + 1
            own[key] = self._node(next(self._events), (*place, key))
        return merged | own if merged else own

    @staticmethod
    def _merged(event: Any, value: Any) -> dict[str, Any]:
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise Refusal(event, "<< takes a mapping or a list of mappings")
        return {key: item for source in reversed(sources) for key, item in source.items()}
