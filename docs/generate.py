"""Writes the pages that come from the code. Usage: uv run docs/generate.py"""

import inspect
import re
from pathlib import Path
from typing import get_args

import polywire
import polywire.testing
from polywire.vendors import VENDORS, Operation

NOTICE = "<!-- Written by docs/generate.py. -->\n\n"
MAKER = "Recordings and spec; models, embeddings and batches on the spec only"
CHECKED_ON = {
    "openai": MAKER,
    "anthropic": MAKER,
    "gemini": MAKER,
    "xai": "Recordings and spec; models and token counts on the spec only",
    "azure": "Recordings of Chat; the rest on SDK source only",
    "vertex": "Recordings of Gemini; Claude on SDK source only",
    "bedrock": "SDK source only",
    **dict.fromkeys(["groq", "deepseek", "mistral", "openrouter", "ollama"], "Recordings of generation"),
    "together": "One recording",
    "llamacpp": "A real server, and recordings",
    "vllm": "OpenAI's spec only",
    "compatible": "A real server (llama.cpp), and recordings of Chat",
}


def vendors():
    operations = get_args(Operation)
    heads = ["Vendor", "`api`", "Key", *(o.replace("_", " ").capitalize() for o in operations), "Search", "Checked on"]
    lines = ["| " + " | ".join(heads) + " |", "|---" * len(heads) + "|"]
    for name in dict.fromkeys(row.name for row in VENDORS):
        rows = sorted((row for row in VENDORS if row.name == name), key=lambda row: row.serves)
        for position, (row, api) in enumerate((one, api) for one in rows for api in one.apis):
            marks = [operation in api.operations for operation in operations] + [api.quirks.search]
            cells = [f"`{name}`" * (not position), api.dialect, ", ".join(f"`{key}`" for key in row.key_env)]
            cells += ["yes" if mark else "" for mark in marks] + [CHECKED_ON[name] * (not position)]
            lines.append("| " + " | ".join(cells) + " |")
    return (
        "# Vendors\n\nEvery row generates and streams, with tools and structured output. A vendor's first "
        "`api` is its default.\nNo hosted provider was called: `polywire verify` checks one with your key.\n\n"
        + "\n".join(lines)
        + "\n"
    )


def signature(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return str(plain)


def summary(subject):
    return (inspect.cleandoc(subject.__doc__ or "").split("\n\n")[0]).replace("\n", " ")


def entry(name, subject):
    if inspect.isfunction(subject):
        return [f"### `{name}{signature(subject)}`", summary(subject)]
    if not inspect.isclass(subject):
        return []
    lines = [f"### `{name}`", summary(subject)]
    if fields := getattr(subject, "__struct_fields__", ()):
        lines.append("Fields: " + ", ".join(f"`{field}`" for field in fields) + ".")
    members = []
    owners = [owner for owner in subject.__mro__ if owner.__module__.startswith("polywire")]
    # An async face or a scripted provider has the methods of the class that its summary names.
    for owner in [] if re.match("Async|Scripted", name) else owners:
        for member, value in vars(owner).items():
            value = getattr(value, "__func__", value)
            if member == "__init__" and "Provider" not in name and "Stream" not in name:
                members.append(f"- `{name}{signature(value)}` {summary(value)}")
            elif not member.startswith("_") and isinstance(value, property):
                members.append(f"- `{member}` {summary(value)}")
            elif not member.startswith("_") and inspect.isfunction(value):
                members.append(f"- `{member}{signature(value).replace('cls, ', '')}` {summary(value)}")
    return [*lines, "\n".join(member.rstrip() for member in members)]


def api():
    blocks = ["# API reference", "The source has the exact types, and a line on each field that needs one."]
    errors = ["| Class | Is a | Meaning |", "|---|---|---|"]
    for module in (polywire, polywire.testing):
        blocks.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            subject = getattr(module, name)
            if inspect.isclass(subject) and issubclass(subject, Exception):
                errors.append(f"| `{name}` | `{subject.__base__.__name__}` | {summary(subject)} |")
            else:
                blocks += entry(name, subject)
    return "\n\n".join(filter(None, [*blocks, "## Errors", "\n".join(errors)])) + "\n"


PAGES = {"vendors.md": vendors, "api.md": api}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(NOTICE + write(), "utf-8")
