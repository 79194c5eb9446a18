"""Every example in the manual runs, against a simulated provider."""

import inspect
import io
import json
import re
import runpy
import shlex
import shutil
import sys
import types

import pytest
from support import KEY, PDF, PNG, ROOT

from polywire.cli import main
from polywire.testing import Cassette, HttpReply, Reply, ScriptedTransport, render
from polywire.transports.aiohttp_transport import AiohttpTransport
from polywire.transports.urllib3_transport import Urllib3Transport

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def example_of(schema, root):
    if "$ref" in schema:
        return example_of(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if schema["type"] == "object":
        return {name: example_of(schema["properties"][name], root) for name in schema.get("required", ())}
    if schema["type"] == "array":
        return [example_of(schema["items"], root)]
    return {"string": "Paris", "integer": 2}[schema["type"]]


def find(value, *keys):
    """The first value under any of the keys, at any depth."""
    if isinstance(value, dict) and (found := next((value[key] for key in keys if key in value), None)):
        return found
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, (find(child, *keys) for child in children)), None)


def simulated(request):
    if request.dialect:
        body = request.body
        if schema := find(body, "schema", "responseJsonSchema"):
            return Reply.value(example_of(schema, schema))
        schema = find(body.get("tools"), "input_schema", "parameters", "parametersJsonSchema")
        if schema and not re.search(rb"tool_result|call_output|functionResponse", request.data):
            return Reply.call(find(body["tools"], "name"), **example_of(schema, schema))
        return "Hello."
    if request.path.endswith("/results"):
        message = json.loads(render(Reply("Hello."), "messages", stream=False).body)
        return HttpReply.json({"custom_id": "0", "result": {"type": "succeeded", "message": message}})
    items = [{"id": "a-model", "index": index, "embedding": [0.5]} for index in range(2)]
    batch = {"processing_status": "ended", "request_counts": {"succeeded": 1}}
    return HttpReply.json({"id": "an-id", "input_tokens": 9, "data": items, **batch})


@pytest.fixture
def world(monkeypatch, tmp_path):
    script = ScriptedTransport(simulated)

    def divert(transport, method):
        real, scripted = getattr(transport, method), getattr(script, method)

        def diverted(self, request, watchdog):
            return real(self, request, watchdog) if "//127.0.0.1" in request.url else scripted(request, watchdog)

        monkeypatch.setattr(transport, method, diverted)

    divert(Urllib3Transport, "send")
    divert(AiohttpTransport, "asend")
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
    for name, data in (("chart.png", PNG), ("report.pdf", PDF), ("prompts.txt", b"Hi\n")):
        (tmp_path / name).write_bytes(data)
    shutil.copy(ROOT / "tests/integrations/mcp_server.py", tmp_path / "my_server.py")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, world, request, monkeypatch, tmp_path):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), vars(module))
    own = {"llm_cassette": Cassette(tmp_path / "cassette.json", record=True)}
    for name, test in vars(module).items():
        if name.startswith("test_"):
            test(
                *(
                    own.get(fixture) or request.getfixturevalue(fixture)
                    for fixture in inspect.signature(test).parameters
                )
            )


def test_command_line_examples_run(world, monkeypatch):
    export, *commands = blocks(ROOT / "docs/cli.md", "sh")[0].splitlines()
    monkeypatch.setenv(*export.removeprefix("export ").split("="))
    for command in commands:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
        assert main(shlex.split(command)[1:]) == 0, command


def test_generated_pages_are_current():
    script = runpy.run_path(str(ROOT / "docs/generate.py"))
    for page, write in script["PAGES"].items():
        assert (ROOT / "docs" / page).read_text("utf-8") == script["NOTICE"] + write()


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
