"""Writing for people and for scripts. Text from a server goes through `harmless` before it is shown."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click
import simplejson

from firelane_contracts import jsontext

# Controls, line separators, lone surrogates, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Failure(click.ClickException):
    """Ends the command with these lines on stderr and exit status 1."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(harmless, lines)))


def harmless(text: str) -> str:
    """One line, in which what a terminal would obey is spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        click.echo(harmless(line), err=err)


def print_json(value: Any, *, one_line: bool = False) -> None:
    click.echo(simplejson.dumps(value, indent=None if one_line else 2))


def report(value: Any, as_json: bool, *lines: str) -> None:
    """The API's answer for a script, or else these lines."""
    if as_json:
        print_json(value)
    else:
        say(*lines)


def fields(values: Mapping[str, Any], indent: str = "") -> list[str]:
    """A line for each label that has a value, and for each further item of a list."""
    given = {label: value for label, value in values.items() if value not in (None, "", [])}
    width = max(map(len, given), default=0)
    return [
        f"{indent}{'' if number else label:<{width}}  {item}"
        for label, value in given.items()
        for number, item in enumerate(value if isinstance(value, list) else [value])
    ]


def compact(value: Any) -> str:
    return jsontext.dumps(value).decode()


def when(time: str | None) -> str | None:
    """An API time to the second, in a form that options take back."""
    return time and f"{time[:19]}Z"


def lasting(seconds: Any) -> str | None:
    if seconds is None:
        return None
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """One line on stderr, if that is a terminal, which the yielded function rewrites. It is gone after."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{harmless(text)[:79]}\x1b[K", nl=False, err=True)

    show(text)
    try:
        yield show
    finally:
        show("")
