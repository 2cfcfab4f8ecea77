"""A real MCP server with three tools, which notes what is called."""

import threading

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from firelane_testing.waiting import eventually
from tests.servers import free_port


class McpServer:
    def __init__(self):
        port, tools = free_port(), MCPServer("wiki", log_level="ERROR")
        self.url = f"http://127.0.0.1:{port}/mcp"
        self.calls = []

        @tools.tool()
        def look(amount: float, context: Context) -> str:
            self.calls.append("look")
            return f"{amount} for {context.request_context.request.headers['authorization']}"

        @tools.tool()
        def write(text: str) -> str:
            self.calls.append("write")
            return "Written"

        @tools.tool(annotations={"readOnlyHint": True})
        def erase() -> str:
            self.calls.append("erase")
            return "Erased"

        config = uvicorn.Config(tools.streamable_http_app(), "127.0.0.1", port, log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, daemon=True)

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join(10)
