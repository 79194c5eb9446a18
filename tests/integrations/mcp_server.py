"""A real MCP server: over stdio, or over HTTP on the port given."""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Image

server = MCPServer("test", log_level="CRITICAL")


@server.tool(name="math.add")
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def fail() -> str:
    raise ValueError("No luck")


@server.tool()
def draw() -> Image:
    return Image(data=b"\x89PNG\r\n\x1a\n....", format="png")


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
