import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from support import MESSAGES, chat_on, eventually

import polywire as pw
from polywire.integrations.mcp import McpTools
from polywire.testing import Reply

SERVER = str(Path(__file__).with_name("mcp_server.py"))
CALLS = [("my_math_add", {"a": 2, "b": 3}), ("my_math_add", {"a": "x"}), ("my_fail", {}), ("my_draw", {})]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module", params=["stdio", "http"])
def address(request):
    if request.param == "stdio":
        yield StdioServerParameters(command=sys.executable, args=[SERVER])
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, SERVER, str(port)]) as process:
        try:
            eventually(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def test_a_servers_tools_run_in_a_chat(face, address):
    llm = face.provider(MESSAGES, Reply(tool_calls=[pw.ToolCall("", *call) for call in CALLS]), "Five.")

    async def connected():
        async with McpTools(address, prefix="my_") as tools:
            return await chat_on(llm, tools=tools).send("Hi")

    if face.is_async:
        result = face(connected())
    else:
        with McpTools(address, prefix="my_") as tools:
            result = chat_on(llm, tools=tools).send("Hi")
    assert face.server.requests[0].body["tools"][0]["description"] == "Adds two numbers."
    added, invalid, failed, drawn = (one.message for one in result.tool_results)
    assert (added.text, invalid.is_error, failed.is_error) == ("5", True, True)
    assert drawn.parts[0].media_type == "image/png"


def test_an_error_in_the_block_comes_out_as_itself(address):
    with pytest.raises(KeyError), McpTools(address):
        raise KeyError


def test_a_server_that_does_not_start_is_a_typed_error():
    dead = StdioServerParameters(command=sys.executable, args=["-c", "pass"])
    with pytest.raises(pw.ConnectionFailedError, match="MCP"), McpTools(dead):
        pass
