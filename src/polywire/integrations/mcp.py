"""An MCP server's tools, for `use_tools` and `Chat`."""

from __future__ import annotations

import re
from base64 import b64decode
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from typing import Any

from ..errors import ConnectionFailedError, PolywireError, missing_extra
from ..types import Document, Image, Part, Tool, ToolDef
from ..wire import jsonio

try:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client
except ImportError:
    raise missing_extra("mcp", "Using an MCP server") from None


class McpToolError(PolywireError):
    """The server said that a call failed. The model is told, and the loop goes on."""


class McpTools:
    """Connects for the length of a `with` or `async with` block, which gives the list of tools.

    `server` is a URL, `mcp.StdioServerParameters`, or an `mcp.Client` that is not yet open.
    `prefix` goes before each name, to keep the tools of two servers apart.
    """

    def __init__(self, server: Any, *, prefix: str = "", timeout: float = 300) -> None:
        self._server, self._prefix, self._timeout = server, prefix, timeout

    async def __aenter__(self) -> list[Tool]:
        self._async_stack = AsyncExitStack()
        return await self._async_stack.enter_async_context(self._connected())

    async def __aexit__(self, *_: object) -> None:
        # Closed without the block's exception, which the client would wrap in a group.
        await self._async_stack.aclose()

    def __enter__(self) -> list[Tool]:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            tools = stack.enter_context(portal.wrap_async_context_manager(self._connected()))
            self._stack = stack.pop_all()

        def blocking(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda **arguments: portal.call(partial(function, **arguments))

        return [Tool(tool.definition, blocking(tool.function)) for tool in tools]

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[list[Tool]]:
        server = self._server
        if not isinstance(server, Client):
            server = Client(server, read_timeout_seconds=self._timeout)
        async with AsyncExitStack() as stack:
            try:
                client = await stack.enter_async_context(server)
                page = await client.list_tools()
                listed = list(page.tools)
                while page.next_cursor:
                    page = await client.list_tools(cursor=page.next_cursor)
                    listed += page.tools
            except Exception as error:
                raise ConnectionFailedError(f"Cannot use the MCP server: {error!r:.300}") from error
            yield [self._tool(client, tool) for tool in listed]

    def _tool(self, client: Client, tool: Any) -> Tool:
        async def call(**arguments: Any) -> list[Part] | str:
            result = await client.call_tool(tool.name, arguments)
            parts = [_part(block) for block in result.content]
            text = "\n".join(part for part in parts if isinstance(part, str))
            if result.is_error:
                raise McpToolError(text)
            if not parts and result.structured_content is not None:
                return jsonio.dumps(result.structured_content).decode()
            return text if all(isinstance(part, str) for part in parts) else parts

        name = re.sub(r"[^\w-]", "_", self._prefix + tool.name, flags=re.ASCII)[:64]
        return Tool(ToolDef(name, tool.description or "", tool.input_schema), call)


def _part(block: Any) -> Part:
    content = block.resource if block.type == "resource" else block
    if text := getattr(content, "text", None):
        return str(text)
    if data := getattr(content, "data", None) or getattr(content, "blob", None):
        media_type = (content.mime_type or "").partition(";")[0] or None
        kind = Image if (media_type or "").startswith("image/") else Document
        return kind(b64decode(data), media_type)
    return "" if block.type == "text" else str(block.model_dump_json(exclude_none=True))
