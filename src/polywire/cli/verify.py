from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..errors import PolywireError, UnsupportedError
from . import terminal
from .options import address_options, connect, models_with_keys, no_model

if TYPE_CHECKING:
    from ..provider import LLMProvider
    from ..types import GenerateResult

    Check = Callable[[LLMProvider], GenerateResult | None]

_PROMPT = "Reply with OK."
# Room for a model that thinks before it says two letters.
_MAX_TOKENS = 1024


@click.command()
@click.option("-m", "--model", "models", multiple=True, help="Default: each vendor with a key.")
@address_options
@click.option("--all", "everything", is_flag=True, help="Also try the other five operations.")
def verify(models: tuple[str, ...], everything: bool, **options: Any) -> int:
    """Make tiny real calls, and show what works."""
    if not models and (options["base_url"] or options["key_env"]):
        raise click.UsageError("Name the model that this address or key is for, with -m.")
    if not (names := models or tuple(models_with_keys().values())):
        raise no_model()
    rows, failures = [], []
    for name in names:
        with connect({**options, "model": name}, max_retries=0) as llm:
            for operation, check in list(_CHECKS.items())[: None if everything else 2]:
                *row, problem = _run(check, llm)
                rows.append([name, operation, *row])
                failures += [f"{name} {operation}: {problem}"] if problem else []
    terminal.print_table(rows, ["model", "operation", "status", "tokens in/out", "ms", "cost $"])
    for failure in failures:
        terminal.complain("error", failure)
    return 1 if failures else 0


def _run(check: Check, llm: LLMProvider) -> list[object]:
    """The status, usage, latency and cost, then what went wrong."""
    started = time.monotonic()
    result, status, problem = None, "ok", None
    try:
        result = check(llm)
    except UnsupportedError:
        status = "unsupported"
    except PolywireError as error:
        result, status, problem = error.partial, "FAILED", str(error)
    latency = round((time.monotonic() - started) * 1000)
    if result is None:
        return [status, None, latency, None, problem]
    if result.stop_reason == "restricted":
        status = "restricted"
    elif not problem and not (result.stop_reason == "end" and result.text.strip()):
        status, problem = "FAILED", f"No whole answer came ({result.stop_reason})."
    usage = None if result.usage.total is None else f"{result.usage.input}/{result.usage.output}"
    return [status, usage, latency, None if result.cost is None else f"{result.cost:.6f}", problem]


def _count_tokens(llm: LLMProvider) -> None:
    if llm.count_tokens(_PROMPT) is None:
        raise UnsupportedError


def _use_tools(llm: LLMProvider) -> GenerateResult:
    def get_weather(city: str) -> str:
        """Today's weather."""
        return f"It is sunny in {city}."

    result = llm.use_tools("What is the weather in Paris?", [get_weather], max_tokens=_MAX_TOKENS)
    if not any(one.value for one in result.tool_results):
        raise PolywireError("The model did not call the tool.")
    return result


def _structured_output(llm: LLMProvider) -> GenerateResult:
    schema = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
    return llm.structured_result("Extract as JSON: Ada is 36.", schema, max_tokens=_MAX_TOKENS).result


def _upload_file(llm: LLMProvider) -> None:
    from pathlib import Path
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        (path := Path(folder, "polywire-verify.txt")).write_text(_PROMPT)
        llm.delete_file(llm.upload_file(path))


def _web_search(llm: LLMProvider) -> GenerateResult:
    result = llm.web_search("Search the web: what is the latest Python release? One line.")
    if not result.citations and not result.error:
        raise PolywireError("The answer cites no source.")
    return result


_CHECKS: dict[str, Check] = {
    "generate": lambda llm: llm.generate(_PROMPT, max_tokens=_MAX_TOKENS),
    "stream": lambda llm: llm.stream(_PROMPT, max_tokens=_MAX_TOKENS).result,
    "count_tokens": _count_tokens,
    "use_tools": _use_tools,
    "structured_output": _structured_output,
    "upload_file": _upload_file,
    "web_search": _web_search,
}
