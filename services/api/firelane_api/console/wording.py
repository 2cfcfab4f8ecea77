"""Values as people read them. Each function is a filter in templates."""

from collections.abc import Callable
from typing import Any

import simplejson

from firelane_contracts.moments import rfc3339

_SHOWN_CHARACTERS = 20_000
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_TONES = {
    "good": ("active", "succeeded", "approved", "healthy", "delivered", "resolved"),
    "bad": ("failed", "partly_failed", "timed_out", "auto_paused", "rejected", "failing"),
    "info": ("queued", "running", "waiting", "pending"),
    "warn": ("awaiting_approval", "paused", "missed", "refused"),
}


def words(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]


def tone(status: str) -> str:
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "plain")


def number(value: float) -> str:
    return f"{value:,}"


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def percent(share: float) -> str:
    """Never rounded to all or to nothing."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    parts, left = [], int(seconds)
    for unit, length in _UNITS:
        count, left = divmod(left, length)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts[:2])


def size(count: int) -> str:
    if count < 1024:
        return plural(count, "byte")
    return f"{count / 2**10:.1f} KB" if count < 2**20 else f"{count / 2**20:.1f} MB"


def instant(value: str | float) -> str:
    return value if isinstance(value, str) else rfc3339(value)


def pretty(value: Any, most: int = _SHOWN_CHARACTERS) -> str:
    """Indented JSON, or a string as it is. No more of it is written out than will be shown."""
    text = ""
    encoder = simplejson.JSONEncoder(indent=2, ensure_ascii=False, default=str)
    for piece in [value] if isinstance(value, str) else encoder.iterencode(value):
        text += piece[: most + 1]
        if len(text) > most:
            return f"{text[:most]}\n… cut after {most:,} characters"
    return text


FILTERS: dict[str, Callable[..., Any]] = {
    one.__name__: one for one in (words, tone, number, plural, percent, duration, size, instant, pretty)
}
