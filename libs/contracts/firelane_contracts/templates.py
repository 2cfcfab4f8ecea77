"""The syntax of tokens: text cut into literal pieces and the paths between them."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from firelane_contracts.jsontext import printable

Path = tuple[str, ...]

ROOTS = frozenset(
    {"webhook", "request", "email", "event", "schedule", "steps", "inputs", "secrets", "run", "trigger"}
    | {"record", "table", "workspace", "item", "found", "approval", "ai", "connector", "now", "today"}
    | {"kafka"}
)

# What a bare key may not hold is what an expression would: such a token is refused, not looked up in vain.
_WORD = r"""[^\s\x00-\x1f.{}\[\]()|"'+*=<>!,;&\\]++"""
_BARE_KEY = re.compile(rf"{_WORD}(?: +{_WORD})*+")
_KEY = re.compile(rf'"[^"{{}}\n]++"|{_BARE_KEY.pattern}')
_PATH = re.compile(rf"(?:{_KEY.pattern})(?:\.(?:{_KEY.pattern}))*+")
TOKEN = re.compile(r"\{\{[^{}]*\}\}")
"""What looks like one, valid or not."""
_BRACES = re.compile(r"""\{\{(?:\s*+(?P<quote>["'])\{\{(?P=quote)\s*\}\}|(?P<path>[^{}]*+)\}\}|(?!\{))""")
_LITERAL_HINT = 'write {{"{{"}} for literal braces'


class RenderError(ValueError):
    """A template cannot be filled in. The message never holds a token's value."""


class MissingValue(RenderError):
    """A token has no value where one is needed."""


class Template(NamedTuple):
    """`head`, then each token's path with the literal text that follows it."""

    head: str
    tokens: tuple[tuple[Path, str], ...]
    lone: Path | None


def dotted(path: Path) -> str:
    return ".".join(key if _BARE_KEY.fullmatch(key) else f'"{key}"' for key in path)


def spelled(path: Path) -> str:
    return "{{" + printable(dotted(path), 200) + "}}"


def parse_path(text: str) -> Path:
    shown = "{{" + printable(text, 80) + "}}"
    if not _PATH.fullmatch(text):
        raise RenderError(f"{shown} is not a dotted path such as webhook.items.0.name; {_LITERAL_HINT}")
    path = tuple(key.strip('"') for key in _KEY.findall(text))
    if path[0] not in ROOTS:
        nearest = get_close_matches(path[0][:40].lower(), ROOTS, n=1)
        hint = f'did you mean "{nearest[0]}"?' if nearest else f"the roots are {', '.join(sorted(ROOTS))}"
        raise RenderError(f'{shown} starts with the unknown root "{printable(path[0], 40)}"; {hint}')
    if path[0] == "secrets" and len(path) == 1:
        raise RenderError(f"{shown} must name one secret, as in secrets.NAME")
    return path


@lru_cache(maxsize=16384)
def compiled(text: str) -> Template:
    literals: list[list[str]] = [[]]
    found: list[Path] = []
    position = 0
    for match in _BRACES.finditer(text):
        literals[-1].append(text[position : match.start()])
        position = match.end()
        if match["quote"]:
            literals[-1].append("{{")
        elif match["path"] is None:
            opened = printable(text[match.start() :], 40)
            raise RenderError(f"the token at {opened!r} is not closed; {_LITERAL_HINT}")
        else:
            found.append(parse_path(match["path"].strip()))
            literals.append([])
    literals[-1].append(text[position:])
    head, *tails = map("".join, literals)
    lone = found[0] if not head and tails == [""] else None
    return Template(head, tuple(zip(found, tails, strict=True)), lone)


def paths(value: Any) -> Iterator[Path]:
    """Every token's path in a string, or in the strings and keys nested in dicts and lists."""
    if isinstance(value, str):
        if "{{" in value:
            yield from (path for path, _ in compiled(value).tokens)
    elif isinstance(value, Mapping):
        for pair in value.items():
            yield from paths(pair)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from paths(item)
