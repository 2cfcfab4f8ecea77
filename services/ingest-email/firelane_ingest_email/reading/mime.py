"""Cuts a mail into its parts.

The standard parser makes an object of every line, bounds neither depth nor count, and cannot give back
the bytes of an attached mail. This one finds boundaries in place.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from functools import lru_cache

from firelane_ingest_email.reading import decoding

MAX_HEADER_BYTES = 256 * 1024
MAX_DEPTH = 30
MAX_PARTS = 1000

_LIGHT_BYTES = 64 * 1024
_LIGHT_HEADER_BYTES = 16 * 1024
_MAX_FIELDS = 20 * MAX_PARTS
_LONGEST_PARAMETERS = 4096
_MOST_PARAMETERS = 64
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)\n?")
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
_TOKEN = re.compile(r"[\w-]+")
_AFTER_BOUNDARY = re.compile(rb"(--)?[ \t]*+\r?(?:\n|\Z)")


class TooComplex(ValueError):
    """The mail is past a limit on its structure."""


class Headers:
    def __init__(self, fields: list[tuple[bytes, bytes]]) -> None:
        """`fields` are names and values as they arrived, without the last line feed."""
        self.count = len(fields)
        self._by_name: dict[bytes, list[tuple[bytes, bytes]]] = {}
        for each in fields:
            self._by_name.setdefault(each[0].lower(), []).append(each)
        # DKIM signs the last of a repeated field, and anyone could add another above it.
        self._which = -1 if b"dkim-signature" in self._by_name else 0

    def raw(self, name: bytes) -> bytes:
        found = self._by_name.get(name)
        return found[self._which][1].replace(b"\r", b"").replace(b"\n", b"").strip() if found else b""

    def get(self, name: bytes) -> str:
        return self.raw(name).decode(errors="replace") if name in self._by_name else ""

    def all(self, name: bytes) -> list[tuple[bytes, bytes]]:
        return self._by_name.get(name, [])

    def token(self, name: bytes) -> str:
        """The first word of a field, in lower case."""
        found = _TOKEN.search(self.get(name))
        return found[0].lower() if found else ""

    def parameter(self, name: bytes, parameter: str) -> str:
        # The standard library takes quadratic time over parameters.
        value = ";".join(self.get(name)[:_LONGEST_PARAMETERS].split(";")[:_MOST_PARAMETERS])
        return _parameter(value, parameter) if parameter in value.lower() else ""


@dataclass(slots=True)
class Part:
    headers: Headers
    content_type: str
    source: bytes
    start: int
    end: int
    """Its body is `source[start:end]`."""
    children: list["Part"] = field(default_factory=list)

    def data(self) -> bytes:
        encoding = self.headers.token(b"content-transfer-encoding")
        return decoding.bytes_of(self.source[self.start : self.end], encoding)

    @property
    def charset(self) -> str:
        return self.headers.parameter(b"content-type", "charset")

    @property
    def filename(self) -> str:
        name = self.headers.parameter(b"content-disposition", "filename")
        return decoding.words(name or self.headers.parameter(b"content-type", "name"))


def is_light(raw: bytes) -> bool:
    """Whether parsing is sure to be quick. A byte of headers can cost far more than a byte of body."""
    if len(raw) <= _LIGHT_HEADER_BYTES:
        return True
    return len(raw) <= _LIGHT_BYTES and bool(_BLANK_LINE.search(raw, 0, _LIGHT_HEADER_BYTES))


def top_of(raw: bytes) -> Part:
    """The mail as one part, not yet cut. Raises TooComplex."""
    start = 3 if raw.startswith(b"\xef\xbb\xbf") else 0
    return _part(raw, start, len(raw), "text/plain")


def cut(top: Part) -> None:
    """Fill in the children at every level. Raises TooComplex."""
    count, fields, level = 0, 0, [top]
    for _ in range(MAX_DEPTH + 1):
        for parent in level:
            for child in _children(parent):
                if (count := count + 1) > MAX_PARTS:
                    raise TooComplex(f"it has more than {MAX_PARTS} parts")
                if (fields := fields + child.headers.count) > _MAX_FIELDS:
                    raise TooComplex(f"its parts have more than {_MAX_FIELDS} headers")
                parent.children.append(child)
        if not (level := [child for parent in level for child in parent.children]):
            return
    raise TooComplex(f"its parts are nested more than {MAX_DEPTH} levels deep")


def _part(raw: bytes, start: int, end: int, default_type: str) -> Part:
    fields, body = _fields(raw, start, end)
    headers = Headers(fields)
    declared = _MEDIA_TYPE.match(headers.get(b"content-type"))
    return Part(headers, declared[0].lower() if declared else default_type, raw, body, end)


def _fields(raw: bytes, start: int, end: int) -> tuple[list[tuple[bytes, bytes]], int]:
    """The header fields, and where the body starts."""
    if raw.startswith((b"\r\n", b"\n"), start, end):
        return [], raw.index(b"\n", start) + 1
    if not (_FIELD.match(raw, start, end) or raw.startswith(b"From ", start, end)):
        return [], start
    blank = _BLANK_LINE.search(raw, start, end)
    stop, body = (blank.start() + 1, blank.end()) if blank else (end, end)
    if stop - start > MAX_HEADER_BYTES:
        raise TooComplex(f"its headers are larger than {MAX_HEADER_BYTES // 1024} KB")
    fields = []
    while start < stop:
        if found := _FIELD.match(raw, start, stop):
            fields.append((found[1], found[2]))
            start = found.end()
        elif blank:
            start = raw.index(b"\n", start) + 1
        else:  # The sender forgot the blank line.
            return fields, start
    return fields, body


def _children(parent: Part) -> Iterator[Part]:
    if not parent.content_type.startswith("multipart/"):
        return
    if not (boundary := parent.headers.parameter(b"content-type", "boundary").rstrip()):
        return
    raw, start = parent.source, None
    default_type = "message/rfc822" if parent.content_type == "multipart/digest" else "text/plain"
    for before, after, is_last in _delimiters(parent, b"\n--" + boundary.encode(errors="replace")):
        if start is not None:
            yield _part(raw, start, max(start, before), default_type)
        if is_last:
            return
        start = after
    if start is not None and start < parent.end:
        yield _part(raw, start, parent.end, default_type)


def _delimiters(parent: Part, delimiter: bytes) -> Iterator[tuple[int, int, bool]]:
    raw, position = parent.source, parent.start - 1
    for _ in range(2 * MAX_PARTS):
        if (found := raw.find(delimiter, position, parent.end)) < 0:
            return
        position = found + len(delimiter)
        if rest := _AFTER_BOUNDARY.match(raw, position, parent.end):
            yield found - (raw[found - 1] == ord("\r")), rest.end(), bool(rest[1])
    raise TooComplex(f"more than {2 * MAX_PARTS} of its lines start like a boundary")


@lru_cache(maxsize=256)
def _parameter(value: str, name: str) -> str:
    message = Message()
    message.set_raw("field", value)
    try:
        found = message.get_param(name, "", header="field")
    except (TypeError, ValueError):  # RFC 2231 sections that are numbered wrongly
        return ""
    if isinstance(found, tuple):
        return decoding.text_of(found[2].encode("latin-1", "replace"), found[0] or "")
    return found
