"""Telling which parts of a text may be credentials. Where it errs, it takes too much for one."""

import re
from collections.abc import Iterator

from firelane_contracts.credentials import is_credential
from firelane_contracts.templates import TOKEN

_SCHEME = re.compile(r"^\s*(?:bearer|basic|token)\b", re.IGNORECASE)
_AFTER_SCHEME = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})")
_ASSIGNED = re.compile(
    r"""(?<![\w-])([\w-]{1,60})(?=(?:\\?["'])? *[:=] *\\?["']([^"'\\]+)|=([^\s&"'<>]+)|>([^<>]+)</)"""
)
_URL = re.compile(r"://(?:([^\s/?#\"']*)@)?([^\s/?#\"']*)([^\s\"'<>]*)", re.IGNORECASE)
_HOOK = re.compile(r"(?:hook|trigger)[^/]{0,20}/", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9_+=-]{20,}")
_RANDOM = re.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|\d{9}|[a-z][A-Z]{2}|[A-Za-z0-9]{20}")


def in_text(text: str) -> Iterator[str]:
    """Those that show by their look, or by the words around them."""
    plain = TOKEN.sub(" ", text)
    yield from _AFTER_SCHEME.findall(plain)
    yield from (word for word in _WORD.findall(plain) if _RANDOM.search(word))
    for name, *values in _ASSIGNED.findall(text):
        if is_credential(name):
            yield from in_value("".join(values))
    for user, _, _ in _URL.findall(text):
        yield from in_value(user.partition(":")[2] or user)
    for ending in hook_endings(text):
        yield from in_value(ending)


def hook_endings(text: str) -> Iterator[str]:
    """What tells a webhook from others on its host. Whoever has it can call it, however plain it looks."""
    for _, host, rest in _URL.findall(text):
        if "hook" in host.lower():
            yield rest[1:]
        elif hook := _HOOK.search(rest):
            yield rest[hook.end() :]


def in_value(text: str) -> Iterator[str]:
    """Of a value that is a credential: all but its tokens, and the scheme before it."""
    return (piece.strip() for piece in TOKEN.split(_SCHEME.sub("", text)))
