"""How a value is spelled in a text box, and read back from one."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import simplejson

from firelane_api.console.editor import drafts
from firelane_contracts import jsontext
from firelane_contracts.templates import TOKEN

_LISTED = re.compile(rf"(?:{TOKEN.pattern}|[^,\n])+")


class Spelling(NamedTuple):
    show: Callable[[Any], str]
    read: Callable[[str], Any]

    def keeps(self, value: Any) -> bool:
        """Whether `value` would come back as it is."""
        text = self.show(value)
        return bool(text) and jsontext.dumps(self.read(text)) == jsontext.dumps(value)


def _parsed_or(text: str, otherwise: Any) -> Any:
    try:
        return jsontext.loads(text)
    except jsontext.BadJson:
        return otherwise


def _loose(text: str) -> Any:
    return _parsed_or(text, text)


def _strict(text: str) -> Any:
    start = text.lstrip()
    structured = start.startswith(("{", "[")) and not start.startswith("{{")
    return _parsed_or(text, drafts.unreadable(text) if structured else text)


def _shown_for(read: Callable[[str], Any], indent: int | None = None) -> Callable[[Any], str]:
    def show(value: Any) -> str:
        if isinstance(value, str) and value.strip() and read(value) == value:
            return value
        return simplejson.dumps(value, indent=indent, ensure_ascii=False)

    return show


def listing(item: Spelling, *, or_token: bool = False) -> Spelling:
    """Items between commas. With `or_token`, a token on its own stands for the whole list."""

    def show(value: Any) -> str:
        return ", ".join(map(item.show, value)) if isinstance(value, list) else item.show(value)

    def read(text: str) -> Any:
        if or_token and TOKEN.fullmatch(text.strip()):
            return text.strip()
        if isinstance(whole := _parsed_or(text, None), list):
            return whole
        return [item.read(part.strip()) for part in _LISTED.findall(text) if part.strip()]

    return Spelling(show, read)


TEXT = Spelling(str, str)
WORD = Spelling(str, str.strip)
LOOSE = Spelling(_shown_for(_loose), _loose)
"""A number, true, false, null or other JSON where it reads as one, and otherwise text."""
JSON = Spelling(_shown_for(_strict, indent=2), _strict)
"""The same, but what starts like an object or a list has to be one. It can spell every value."""
