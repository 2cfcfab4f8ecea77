"""URLs as people type them, made fit to send."""

import functools
import re
from urllib.parse import quote

from yarl import URL

from firelane_platform.egress.addresses import canonical_host

_LONGEST = 32_768
_PARTS = re.compile(
    r"(?P<scheme>https?)://(?:(?P<user>[^/?#\\]*)@)?(?P<host>\[[^]/?#@]*]|[^/?#:@]*)(?::(?P<port>[0-9]{0,5}))?"
    r"(?P<target>[/?][^#]*)?(?:#.*)?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


@functools.lru_cache(maxsize=256)
def parse_url(text: str) -> URL:
    """Escapes what needs it and, unlike yarl, leaves alone what is escaped already.

    Raises ValueError, with a message that quotes nothing from `text`.
    """
    if len(text) > _LONGEST:
        raise ValueError(f"is longer than {_LONGEST} characters")
    parts = _PARTS.fullmatch(text.strip())
    if parts is None:
        raise ValueError("does not have the form http://host/path or https://host/path")
    user = f"{_escape(parts['user'], safe=':')}@" if parts["user"] else ""
    target = _escape(parts["target"] or "/", safe=":/?@")
    authority = _authority(parts["host"], parts["port"])
    return URL(f"{parts['scheme'].lower()}://{user}{authority}{target}", encoded=True)


def _authority(host: str, port: str | None) -> str:
    try:
        host = canonical_host(host)
    except ValueError:
        raise ValueError("has no valid host") from None
    if port and not 0 < int(port) < 65536:
        raise ValueError("has no valid port")
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _escape(text: str, safe: str) -> str:
    try:
        return quote(_STRAY_PERCENT.sub("%25", text), safe=safe + "%!$&'()*+,;=", errors="surrogateescape")
    except UnicodeError:
        raise ValueError("holds a character that is not valid Unicode") from None
