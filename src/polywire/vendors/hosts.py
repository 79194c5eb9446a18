"""Hosts of other people's models, and servers that you run yourself."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from .rows import CHAT, IMAGES, MESSAGES, RESPONSES, Api, Operation, Vendor, tuned


def _chat(*operations: Operation, **quirks: Any) -> Api:
    quirks = {"media": IMAGES, "file_refs": False, **quirks}
    return tuned(replace(CHAT, operations=("models", *operations)), {}, **quirks)


def _local(name: str, port: int, key_env: str, *apis: Api) -> Vendor:
    url, url_env = f"http://localhost:{port}/v1", f"{name.upper()}_BASE_URL"
    return Vendor(name, url, (key_env,), apis, needs_key=False, url_env=url_env)


# llama.cpp ignores a forced tool everywhere, and a schema everywhere but on Chat.
_LLAMA: dict[str, Any] = {"forced_tools": False, "json_schema": False, "file_refs": False}
_DEEPSEEK = replace(
    _chat(media="", json_schema=False, reasoning_on_calls=True, forced_tools="without_reasoning"),
    models={"v4|reasoner": {"reasons_by_default": True}},
)

HOSTS = (
    Vendor("groq", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), (_chat(max_stops=4),)),
    Vendor("deepseek", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",), (_DEEPSEEK,)),
    Vendor(
        "mistral",
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        (
            _chat(
                "embeddings",
                call_id="[a-zA-Z0-9]{9}",
                efforts=("none", "high"),
                prefill=False,
                stream_usage=False,
                user_after_results=False,
            ),
        ),
    ),
    Vendor(
        "openrouter",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        (_chat("embeddings", media=CHAT.quirks.media, reasoning_object=True),),
    ),
    Vendor(
        "together", "https://api.together.xyz/v1", ("TOGETHER_API_KEY",), (_chat("embeddings", normal_stops=("eos",)),)
    ),
    _local("ollama", 11434, "OLLAMA_API_KEY", _chat("embeddings", forced_tools=False)),
    _local(
        "llamacpp",
        8080,
        "LLAMA_API_KEY",
        _chat("embeddings", forced_tools=False),
        tuned(replace(RESPONSES, operations=("models", "embeddings")), {}, **_LLAMA),
        tuned(replace(MESSAGES, operations=("count_tokens",)), {}, **_LLAMA),
    ),
    _local("vllm", 8000, "VLLM_API_KEY", _chat("embeddings")),
    Vendor("compatible", apis=(CHAT, RESPONSES, MESSAGES), needs_key=False),
)
