"""Encoding a token's value so that it stays in its place in a URL, a header or JSON text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

from firelane_contracts.templates import MissingValue, Path, RenderError, Template, compiled, spelled

_BASE_ROOTS = ("inputs", "secrets")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_HOST = re.compile(r"[\w.-]+")
_SEGMENT = re.compile(r"[^/?#]*")
_JSON_MARKS = re.compile(r'\\.?|"', re.DOTALL)


def percent_encoded(text: str) -> str:
    return quote(text, safe="", errors="surrogatepass")


def one_line(text: str) -> str:
    return _CONTROL.sub(lambda match: percent_encoded(match[0]), text)


@lru_cache(maxsize=4096)
def quoted_in_json(text: str) -> tuple[bool, ...]:
    """For each token of a JSON template, whether it stands inside a string."""
    template = compiled(text)
    inside, before, places = False, template.head, []
    for path, tail in template.tokens:
        marks = _JSON_MARKS.findall(before)
        if marks[-1:] == ["\\"]:
            raise RenderError(f"{spelled(path)} follows a backslash, which would undo its escaping")
        inside ^= marks.count('"') % 2 == 1
        places.append(inside)
        before = tail
    return tuple(places)


def filled_url(template: Template, values: Sequence[str]) -> str:
    url = template.head
    in_path: list[tuple[Path, int]] = []
    for index, ((path, tail), value) in enumerate(zip(template.tokens, values, strict=True)):
        if "?" in url or "#" in url:
            url += percent_encoded(value)
        elif not value:
            raise MissingValue(f"{spelled(path)} is empty, and the URL needs it")
        elif not url:
            url = _base(path, value, tail)
        elif url.count("/") < 3:
            url += _in_authority(path, value, url, "x".join(text for _, text in template.tokens[index:]))
        else:
            in_path.append((path, url.rfind("/") + 1))
            url += percent_encoded(value)
        url += tail
    for path, start in in_path:
        if url[start] in ".%" and unquote(_segment(url, start)) in (".", ".."):
            raise RenderError(f'{spelled(path)} would make "." or ".." a segment of the URL\'s path')
    return url


def _segment(text: str, start: int = 0) -> str:
    match = _SEGMENT.match(text, start)
    return match[0] if match else ""


def _base(path: Path, value: str, tail: str) -> str:
    if path[0] not in _BASE_ROOTS:
        raise RenderError(f"{spelled(path)} cannot start a longer URL; only an input or a secret can")
    return value.strip().rstrip("/") if tail.startswith("/") else value.strip()


def _in_authority(path: Path, value: str, before: str, after: str) -> str:
    _, slashes, start = before.partition("://")
    host, rest = start.rpartition("@")[2], _segment(after)
    if not slashes:
        raise RenderError(f"the URL needs http:// or https:// before {spelled(path)}")
    if "@" in rest:
        return percent_encoded(value)
    if ":" in host:
        if not (value.isascii() and value.isdigit()):
            raise RenderError(f"{spelled(path)} is the URL's port, so it must be a number")
    elif host[-1:].isalnum() and "." in host and "." not in rest:
        raise RenderError(f"{spelled(path)} would lengthen the URL's host name; put a / before it")
    elif not _HOST.fullmatch(value):
        raise RenderError(f"{spelled(path)} is in the URL's host, so it may hold only a host name")
    return value
