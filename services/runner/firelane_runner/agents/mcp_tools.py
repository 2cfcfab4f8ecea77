"""The tools that list and call those of an MCP server."""

import asyncio
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from firelane_contracts.definitions.agents import Agent, McpServer
from firelane_contracts.model import Model
from firelane_runner.agents.abilities import Ability, must_be_approved, must_have, reached, within_reach
from firelane_runner.agents.calling import credential
from firelane_runner.steps.call import Call

if TYPE_CHECKING:
    from firelane_runner.agents.mcp_client import Visit


class ListTools(Model):
    """List the tools that you may call on one of these MCP servers:"""

    server: str


class CallTool(ListTools):
    """Call a tool that mcp_tools listed, on one of these MCP servers:"""

    tool: str
    arguments: dict[str, Any] = {}


def abilities(connection: Connection, call: Call, agent: Agent) -> Iterator[Ability[Any]]:
    found = within_reach(connection, call, McpServer, agent.mcp_servers)
    servers = {name: server.description for name, server in found.items()}
    yield Ability("mcp_tools", ListTools, partial(_list, agent), servers)
    # The protocol has no idempotency key.
    yield Ability("mcp", CallTool, partial(_call, agent), servers, once=True)


async def _list(agent: Agent, part: Call, wanted: ListTools) -> list[dict[str, Any]]:
    server = await _server(agent, part, wanted.server)
    return [
        tool
        for tool in await (await _visit(part, server)).tools()
        if tool["name"] in server.read_only or agent.approves("mcp", wanted.server, tool["name"])
    ]


async def _call(agent: Agent, part: Call, wanted: CallTool) -> Any:
    server = await _server(agent, part, wanted.server)
    if changes := wanted.tool not in server.read_only:
        must_be_approved(agent, "mcp", wanted.server, wanted.tool)
    result = await (await _visit(part, server)).call(wanted.tool, wanted.arguments)
    if changes:
        part.record["effect"] = True
    return result


async def _server(agent: Agent, part: Call, name: str) -> McpServer:
    must_have(agent.mcp_servers, "MCP server", name)
    return (await part.tools.store.read(reached, part, McpServer, name)).definition


async def _visit(part: Call, server: McpServer) -> "Visit":
    headers = credential(part, server.secret, server) if server.secret else {}
    client = await asyncio.to_thread(import_module, "firelane_runner.agents.mcp_client")
    visit: Visit = client.Visit(part.tools.http, server.url, headers, part.timeout(60))
    return visit
