"""URLs as people type them, made fit to send."""

import functools
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from yarl import URL

from firelane_platform.egress.addresses import canonical_host

_LONGEST = 32_768
_PARTS = re.compile(
    r"(?P<scheme>https?)://(?:(?P<user>[^/?#\\]*)@)?(?P<host>\[[^]/?#@]*]|[^/?#:@]*)(?::(?P<port>[0-9]{0,5}))?"
    r"(?P<target>[/?][^#]*)?(?:#.*)?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
# Servers differ on what leads out of a folder: some decode twice, take a backslash, or ignore `;` and after.
_CLIMBS = re.compile(r"(?:^|[/\\])\s*\.\.\s*(?:$|[/\\;\0])")
_PLAIN = re.compile(r"[-A-Za-z0-9._~:/?@!$&'()*+,;=]*")


class Url(NamedTuple):
    origin: URL
    user: str
    """`name` or `name:password`, escaped. Empty when there is none."""
    target: str
    """The path and query, escaped."""

    def __str__(self) -> str:
        """Without the user."""
        return f"{self.origin}{self.target}"

    def is_below(self, base: "Url") -> bool:
        """Whether its path is that of `base` or lies under it, whatever their origins."""
        path, top = (url.target.partition("?")[0].rstrip("/") + "/" for url in (self, base))
        return top == "/" or (path.startswith(top) and not _CLIMBS.search(unquote(unquote(path[len(top) :]))))


def parse_url(text: str) -> Url:
    """Escapes what needs it and, unlike yarl, leaves alone what is escaped already.

    Raises ValueError, with a message that quotes nothing from `text`.
    """
    if len(text) > _LONGEST:
        raise ValueError(f"is longer than {_LONGEST} characters")
    parts = _PARTS.fullmatch(text.strip())
    if parts is None:
        raise ValueError("does not have the form http://host/path or https://host/path")
    scheme, user, host, port, target = parts.groups("")
    target = target if target.startswith("/") else f"/{target}"
    if not _PLAIN.fullmatch(target):
        target = _escape(target, safe=":/?@")
    return Url(_origin(scheme, host, port), user and _escape(user, safe=":"), target)


@functools.lru_cache(maxsize=1024)
def _origin(scheme: str, host: str, port: str) -> URL:
    try:
        host = canonical_host(host)
    except ValueError:
        raise ValueError("has no valid host") from None
    if port and not 0 < int(port) < 65536:
        raise ValueError("has no valid port")
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return URL(f"{scheme.lower()}://{authority}", encoded=True)


def _escape(text: str, safe: str) -> str:
    try:
        return quote(_STRAY_PERCENT.sub("%25", text), safe=safe + "%!$&'()*+,;=", errors="surrogateescape")
    except UnicodeError:
        raise ValueError("holds a character that is not valid Unicode") from None
