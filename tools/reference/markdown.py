"""Docstrings and rows as Markdown."""

import re
from collections.abc import Iterable, Sequence

_CODE = re.compile(r"(`[^`]*`)")


def prose(text: str | None) -> str:
    """On one line, and with nothing outside backticks that would be taken for a tag or for emphasis."""
    parts = _CODE.split(" ".join((text or "").split()))
    parts[::2] = [re.sub(r"<(?=[A-Za-z/])|\*", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_row(heads), "|---" * len(heads) + "|", *map(_row, rows)]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
