"""Time zones by name."""

from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo


def zone(name: str) -> ZoneInfo:
    """The IANA zone of that name, in any letter case."""
    key = name.strip().lower()
    if key not in _names():
        raise ValueError(f"Unknown time zone {name[:64]!r}: {_advice(key[:64])}")
    return ZoneInfo(_names()[key])


@cache
def _names() -> dict[str, str]:
    # The system's own list differs between machines and holds names such as "localtime".
    return {name.lower(): name for name in (files("tzdata") / "zones").read_text("ascii").split()}


def _advice(key: str) -> str:
    spellings = {known.rpartition("/")[2]: name for known, name in _names().items()} | _names()
    if nearest := get_close_matches(key, spellings, n=1, cutoff=0.7):
        return f"did you mean {spellings[nearest[0]]}?"
    return "use an IANA name such as Europe/Stockholm or UTC"
