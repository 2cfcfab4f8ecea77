"""Calling the API. It stands on http.client, since a command must start quickly."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import IO, Any, Self
from urllib.parse import quote, urlencode, urlsplit

from firelane_cli import discovery
from firelane_cli.output import Failure
from firelane_contracts import jsontext

_DEFAULT_URL = "http://127.0.0.1:8700"
_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 300
_PAGE = 1000


class Unreachable(Failure):
    """No answer came."""


class Refused(Failure):
    """The API answered with a problem document."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        self.status = status
        self.problem = problem
        self.errors: list[dict[str, Any]] = problem.get("errors", [])
        lines = [located(error["path"], error["message"]) for error in self.errors] or [problem["detail"]]
        if status == 401:
            lines.append("Set FIRELANE_TOKEN to an API token of this server.")
        if status == 429 and "retry_after" in problem:
            lines.append(f"Try again in {int(problem['retry_after']) + 1} s.")
        super().__init__(*lines)


def located(path: list[str | int], message: str) -> str:
    return f"{'.'.join(map(str, path))}: {message}" if path else message


class Client:
    """A path is given as its segments, which are quoted. Other keywords are the query, less any None."""

    def __init__(self, url: str, token: str | None) -> None:
        self.url = _checked(url)
        self._token = token

    @classmethod
    def find(cls) -> Self:
        """The server at FIRELANE_URL, or else the local `up`, whose token goes to no other address."""
        url, token = (os.environ.get(name, "").strip() for name in ("FIRELANE_URL", "FIRELANE_TOKEN"))
        if url and token:
            return cls(url, token)
        found = discovery.running()
        if url:
            wanted = _checked(url).replace("://localhost:", "://127.0.0.1:", 1)
            found = [local for local in found if local.url == wanted]
        elif near := discovery.nearest(found):
            found = near
        elif found:
            raise Failure(
                "The firelane up of this folder is not running. Start it, or choose:", *_choices(found)
            )
        if len(found) > 1:
            raise Failure("Several firelane up are running. Choose one:", *_choices(found))
        return cls(found[0].url, token or found[0].token) if found else cls(url or _DEFAULT_URL, token)

    def get(self, *path: str, **query: Any) -> Any:
        return self.call("GET", *path, **query)

    def post(self, *path: str, body: Any = None, **query: Any) -> Any:
        return self.call("POST", *path, body=body, **query)

    def items(self, *path: str, most: int | None = None, **query: Any) -> list[Any]:
        """A list's items from as many pages as it takes."""
        return list(islice(self._paged(path, query | {"limit": min(most or _PAGE, _PAGE)}), most))

    def call(self, method: str, *path: str, body: Any = None, **query: Any) -> Any:
        data = self.exchange(method, path, query, None if body is None else jsontext.dumps(body))
        return self.parsed(data)

    def parsed(self, data: bytes) -> Any:
        try:
            return jsontext.loads(data)
        except jsontext.BadJson as error:
            raise Failure(f"The answer of {self.url} is not Firelane's: {error}.") from None

    def exchange(
        self,
        method: str,
        path: tuple[str, ...],
        query: dict[str, Any] | None = None,
        data: bytes | IO[bytes] | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        """The bytes of a successful answer. Raises Refused or Unreachable; follows no redirect."""
        headers = {"Content-Type": content_type} if data is not None else {}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        status, answer = self._round_trip(method, _target(path, query or {}), data, headers)
        if 200 <= status < 300:
            return answer
        with suppress(jsontext.BadJson):
            problem = jsontext.loads(answer)
            if isinstance(problem, dict) and isinstance(problem.get("detail"), str):
                raise Refused(status, problem)
        raise Refused(status, {"detail": f"{self.url} answered {status}, and not as Firelane's API does."})

    def _round_trip(
        self, method: str, target: str, data: bytes | IO[bytes] | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        base = urlsplit(self.url)
        kind = HTTPSConnection if base.scheme == "https" else HTTPConnection
        with closing(kind(base.netloc, timeout=_CONNECT_SECONDS)) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise Unreachable(
                    f"No Firelane answers at {self.url} ({error.strerror or error}).",
                    "Start one with `firelane up`, or set FIRELANE_URL and FIRELANE_TOKEN.",
                ) from None
            connection.sock.settimeout(_ANSWER_SECONDS)
            try:
                # A server may refuse a large body before it has read it, and its answer says why.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, base.path + target, data, headers)
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, HTTPException) as error:
                unsure = "" if method == "GET" else " The change may have been made."
                raise Unreachable(f"{self.url} gave no answer ({error}).{unsure}") from None
            except ValueError:
                # Its own message would quote the token.
                raise Failure("FIRELANE_TOKEN holds a character that a header cannot carry.") from None

    def _paged(self, path: tuple[str, ...], query: dict[str, Any]) -> Iterator[Any]:
        while True:
            page = self.get(*path, **query)
            yield from page["items"]
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and not set(url) & set(" @?#")
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl().rstrip("/").removesuffix("/api/v1")
    raise Failure("FIRELANE_URL must look like https://firelane.example.com or http://127.0.0.1:8700.")


def _target(path: tuple[str, ...], query: dict[str, Any]) -> str:
    for segment in path:
        # The server decodes a path before it routes, so a slash would choose another operation.
        if segment in ("", ".", "..") or "/" in segment:
            raise Failure(f"{segment!r} is not a name or an id.")
    segments = "/".join(quote(segment, safe="", errors="replace") for segment in path)
    given = {key: value for key, value in query.items() if value is not None}
    return f"/api/v1/{segments}?{urlencode(given, doseq=True, errors='replace')}".removesuffix("?")


def _choices(found: list[discovery.Local]) -> list[str]:
    return [f"  FIRELANE_URL={local.url}  (data in {local.data})" for local in found]
