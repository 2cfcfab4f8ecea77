"""The MCP library's client, with every request sent through the guarded HTTP client."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from firelane_contracts import jsontext
from firelane_platform.egress.http import HttpClient, RequestFailed
from firelane_runner.steps.call import StepFailed

T = TypeVar("T")

_MOST_BYTES = 4 * 2**20
_MOST_PAGES = 10
_OF_THE_HOP = (
    "host",
    "connection",
    "accept-encoding",
    "content-encoding",
    "content-length",
    "transfer-encoding",
)

# It quotes answers that it cannot read, which may echo the secret. The step's error says what went wrong.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


class Visit(httpx2.AsyncBaseTransport):
    """One session. The library never holds the secret, and so cannot log it."""

    def __init__(self, http: HttpClient, url: str, credential: dict[str, str], timeout: float) -> None:
        self._http = http
        self._url = url
        self._credential = credential
        self._timeout = timeout
        self._trouble: str | None = None

    async def tools(self) -> list[dict[str, Any]]:
        async def listed(client: Client) -> list[dict[str, Any]]:
            found, cursor = [], None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                found += page.tools
                if not (cursor := page.next_cursor):
                    break
            return [
                {"name": t.name, "description": t.description, "arguments": t.input_schema} for t in found
            ]

        return await self._session(listed)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        # The library would write our exact decimals as strings.
        plain = json.loads(jsontext.dumps(arguments))
        result = await self._session(lambda client: client.call_tool(tool, plain))
        text = "\n".join(one.text if one.type == "text" else f"[{one.type}]" for one in result.content)
        if result.is_error:
            raise StepFailed(f"The tool failed: {text}")
        return text or result.structured_content

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            # How a server says that it has no stream of its own messages, which would never end.
            return httpx2.Response(405)
        try:
            answer = await self._http.request(
                request.method,
                self._url,
                headers=_end_to_end(request.headers) | self._credential,
                body=await request.aread() or None,
                timeout=self._timeout,
                max_bytes=_MOST_BYTES,
                private_headers=[*self._credential, "mcp-session-id"],
                below=self._url,
            )
        except RequestFailed as failure:
            self._trouble = str(failure)
            raise httpx2.ConnectError(str(failure)) from None
        if request.method == "POST":
            self._trouble = f"it answered {answer.status}" if answer.status >= 400 else None
        return httpx2.Response(answer.status, headers=_end_to_end(answer.headers), content=answer.body)

    async def _session(self, work: Callable[[Client], Awaitable[T]]) -> T:
        try:
            async with (
                asyncio.timeout(self._timeout),
                httpx2.AsyncClient(transport=self, trust_env=False) as http,
                Client(
                    streamable_http_client(self._url, http_client=http), validate_tool_results=False
                ) as client,
            ):
                return await work(client)
        except Exception as error:
            raise StepFailed(f"The MCP server failed: {self._trouble or _cause(error)}") from None


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _OF_THE_HOP}


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "it timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
