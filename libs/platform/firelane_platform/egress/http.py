"""HTTP requests to URLs that users choose. No error quotes a path, a query, a user or a header's value."""

import asyncio
import os
import re
import ssl
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from firelane_platform.egress.addresses import EgressPolicy
from firelane_platform.egress.connector import Attempt, GuardedConnector
from firelane_platform.egress.exchange import Overflow, Response, head
from firelane_platform.egress.pool import Pool
from firelane_platform.egress.urls import Url, parse_url

__all__ = [
    "BODY",
    "BadRequest",
    "Forbidden",
    "Hop",
    "HttpClient",
    "NotSent",
    "OutcomeUnknown",
    "RequestFailed",
    "Response",
    "TooLarge",
]

BODY = ":body"
"""In `private_headers`, says that the body holds a secret and must not be redirected to another origin."""

_MOST_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_BOUND_TO_ORIGIN = frozenset({"authorization", "cookie", "proxy-authorization", "host"})
_ABOUT_BODY = frozenset({"content-type", "content-encoding", "content-language", "content-location"})
# Computed from the body: a wrong value would let the body pass for a second request.
_FRAMING = frozenset({"content-length", "transfer-encoding"})
_is_token = lru_cache(maxsize=1024)(re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+").fullmatch)
_UNSENDABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class RequestFailed(Exception):
    """There is no response to return."""


class Forbidden(RequestFailed):
    """The destination is not allowed. Never retry."""


class BadRequest(RequestFailed):
    """The URL, a header or a redirect is invalid. Never retry."""


class NotSent(RequestFailed):
    """The request was certainly not processed. Safe to retry."""


class OutcomeUnknown(RequestFailed):
    """The request may have been processed."""


class TooLarge(RequestFailed):
    """The server answered, with a body over the cap."""


@dataclass(slots=True)
class Hop:
    """A request, or one that a redirect has made of it."""

    method: str
    url: Url
    headers: dict[str, str]
    body: bytes | None
    processed: bool = False
    """An earlier hop has had its effect, so a failure from here on does not make a retry safe."""


class HttpClient:
    def __init__(self, allow: Sequence[str], ssl_context: ssl.SSLContext | None = None) -> None:
        self._policy = EgressPolicy(allow)
        self._ssl_context = ssl_context
        self._connector: GuardedConnector | None = None
        self._pool = Pool()

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float,
        max_bytes: int,
        private_headers: Collection[str] = (),
        below: str | None = None,
    ) -> Response:
        """Any status is a Response; all else is a RequestFailed. `timeout` covers redirects and the body.

        What is private follows a redirect only within the origin and, if given, `below` that URL's path.
        """
        if not _is_token(method):
            raise BadRequest("The HTTP method is not valid")
        request = Hop(method.upper(), _parse(url), _sendable(headers), body)
        deadline = asyncio.get_running_loop().time() + timeout
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self.send_hop(request, deadline, max_bytes)
            if not _is_followed(request.method, response.status, response.headers):
                return response
            request = _redirected(request, response, private_headers, below)
        raise BadRequest(f"{parse_url(url).origin.host} redirected more than {_MOST_REDIRECTS} times")

    async def close(self) -> None:
        self._pool.close()
        if connector := self._connector:
            self._connector = None
            await connector.close()

    async def send_hop(self, request: Hop, deadline: float, max_bytes: int) -> Response:
        """All that leaves goes through here, which is where the pytest plugin diverts it."""
        url = request.url
        if url.user and "authorization" in request.headers:
            raise BadRequest("A user and password in the URL cannot be combined with an Authorization header")
        attempt = Attempt(url.origin.raw_host or "")
        sent = head(request.method, url, request.headers, request.body)
        try:
            if (line := self._pool.take(url.origin)) is None:
                self._connector = self._connector or GuardedConnector(self._policy, self._ssl_context)
                async with asyncio.timeout_at(deadline):
                    line = await self._connector.open(url.origin, attempt)
            attempt.connected = True
            response = await line.exchange(sent, request.body, max_bytes, deadline)
        except Overflow as overflow:
            raise TooLarge(
                f"{attempt.host} answered {overflow.status} with more than {max_bytes} bytes"
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # aiohttp's errors can quote the URL, so they stay out of tracebacks.
            raise _failure(error, attempt, request.processed) from None
        self._pool.keep(url.origin, line)
        return response


def _parse(url: str) -> Url:
    try:
        return parse_url(url)
    except ValueError as error:
        raise BadRequest(f"The URL {error}") from None


def _sendable(headers: Mapping[str, str]) -> dict[str, str]:
    sendable = {}
    for name, value in headers.items():
        if not _is_token(name):
            raise BadRequest("A header's name is empty, or holds a space, a colon or the like")
        if not value.isprintable() and _UNSENDABLE.search(value):
            raise BadRequest(f"The header {name} holds a line break or another character that cannot be sent")
        if name.lower() not in _FRAMING:
            sendable[name.lower()] = value
    return sendable


def _is_followed(method: str, status: int, headers: Mapping[str, str]) -> bool:
    # Browsers would turn the POST into a GET, whose success hides that the body was never delivered.
    return status in _REDIRECTS and "location" in headers and not (method == "POST" and status in (301, 302))


def _redirected(request: Hop, response: Response, private: Collection[str], below: str | None) -> Hop:
    try:
        url = parse_url(urljoin(str(request.url), response.headers["location"]))
    except ValueError:
        raise BadRequest(
            f"{request.url.origin.host} redirected to something that is not an HTTP URL"
        ) from None
    method, body, processed = request.method, request.body, request.processed
    dropped: set[str] = set()
    if response.status == 303 and method != "HEAD":
        method, body, processed = "GET", None, processed or method != "GET"
        dropped |= _ABOUT_BODY
    stays = _keeps_secrets(request.url.origin, url.origin)
    if not stays or (below and not url.is_below(_parse(below))):
        if body and BODY in private:
            place = "a path outside the one that is allowed" if stays else url.origin.host
            raise Forbidden(f"{request.url.origin.host} redirected to {place}, and the body holds a secret")
        dropped |= _BOUND_TO_ORIGIN | {name.lower() for name in private}
    elif not url.user:
        url = url._replace(user=request.url.user)
    headers = {name: value for name, value in request.headers.items() if name not in dropped}
    return Hop(method, url, headers, body, processed)


def _keeps_secrets(old: URL, new: URL) -> bool:
    before, after = (old.scheme, old.port), (new.scheme, new.port)
    return old.raw_host == new.raw_host and (
        before == after or (before, after) == (("http", 80), ("https", 443))
    )


def _failure(error: Exception, attempt: Attempt, processed: bool) -> RequestFailed:
    host = attempt.host
    if attempt.connected:
        return OutcomeUnknown(f"No complete answer from {host}: {_cause(error)}")
    if attempt.refused and not attempt.dialled:
        return Forbidden(f"{host} is not a public address. To reach it, add it to FIRELANE_EGRESS_ALLOW.")
    if processed:
        return OutcomeUnknown(f"The request was redirected to {host}, which failed: {_cause(error)}")
    return NotSent(f"Could not connect to {host}: {_cause(error)}")


def _cause(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "timed out"
        case aiohttp.ClientConnectorDNSError():
            return "the name could not be resolved"
        case aiohttp.ClientConnectorCertificateError():
            return f"its TLS certificate was rejected ({error.certificate_error})"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case OSError() | aiohttp.ClientConnectionError():
            return "the connection failed or was closed"
    return "the response was malformed or cut short"
