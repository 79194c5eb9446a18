"""The companies that make the models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ..quirks import Quirks, SchemaRules
from .rows import CHAT, IMAGES, MESSAGES, RESPONSES, Api, Vendor, tuned


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_SAMPLING = {"sampling": "never"}

_OPENAI_SCHEMA = SchemaRules(
    keywords=_words(
        "pattern format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems const"
    ),
    formats=_words("date-time time date duration email hostname ipv4 ipv6 uuid"),
    object_root=True,
    closed_objects=True,
    all_required=True,
)
_OPENAI_MODELS: Mapping[str, Mapping[str, Any]] = {
    r"^(gpt-[34]|chatgpt-)": {"efforts": ()},
    r"^o\d": {**_NO_SAMPLING, "efforts": ("low", "medium", "high")},
    r"^o[34]": {"max_stops": 0},
    r"^gpt-5(-(?!chat)|$)": {**_NO_SAMPLING, "max_stops": 0, "efforts": ("minimal", "low", "medium", "high")},
    r"^gpt-5\.": {"sampling": "without_reasoning"},
    r"^gpt-5\.[5-9]": {"reasons_by_default": True},
}
OPENAI_RESPONSES = tuned(
    replace(RESPONSES, operations=(*RESPONSES.operations, "batches")),
    _OPENAI_MODELS,
    schema=_OPENAI_SCHEMA,
    json_with_tools=True,
    min_max_tokens=16,
    hides_truncation=False,
    search="openai",
    max_embed_texts=2048,
    tool_name=r"[a-zA-Z0-9_-]{1,128}",
    media=f"{IMAGES}|application/.*|text/.*",
)
OPENAI_CHAT = tuned(
    replace(CHAT, operations=(*CHAT.operations, "batches")),
    {**_OPENAI_MODELS, "-search": {"search": "openai"}},
    schema=_OPENAI_SCHEMA,
    json_with_tools=True,
    max_stops=4,
    max_tokens_field="max_completion_tokens",
    media=f"{IMAGES}|application/pdf",
    max_embed_texts=2048,
    image_refs=False,
)

_XAI_SCHEMA = SchemaRules(
    # xAI matches `pattern` against the whole string, which is not what JSON Schema means by it.
    keywords=_words(
        "format minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength "
        "minItems maxItems prefixItems const"
    ),
    object_root=True,
    closed_objects=True,
)
_XAI: Mapping[str, Any] = {
    "schema": _XAI_SCHEMA,
    "json_with_tools": True,
    "efforts": ("none", "low", "medium", "high", "xhigh"),
    "image_refs": False,
}
_XAI_RESPONSES = tuned(
    replace(RESPONSES, platform="xai", operations=("count_tokens", "files", "models")),
    {},
    **_XAI,
    search="xai",
    hides_truncation=False,
    encrypted_reasoning=True,
    system_with_state=False,
    background=False,
    media=f"{IMAGES}|application/.*|text/.*",
)
_XAI_CHAT = tuned(
    replace(CHAT, platform="xai", operations=_XAI_RESPONSES.operations),
    {r"^grok-(3-mini|4|code)(?!.*non-reasoning)": {"max_stops": 0}},
    **_XAI,
    max_stops=4,
    max_tokens_field="max_completion_tokens",
    media=IMAGES,
    file_refs=False,
)

CLAUDE = tuned(
    replace(MESSAGES, operations=(*MESSAGES.operations, "batches")),
    {
        r"claude-(3|\w+-4(-[015]\b|-20|@|$))": {
            "thinking_budget": True,
            "efforts": ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
        },
        r"claude-3-5": {"default_max_tokens": 8192, "efforts": ()},
        r"claude-3-(opus|sonnet|haiku)": {"default_max_tokens": 4096, "efforts": ()},
        r"claude-\w+-4-[156]\b": {"one_sampler": True},
        r"claude-\w+-4-6\b": {"efforts": ("none", "low", "medium", "high", "max")},
        r"claude-[a-z]+-(4-[6-9]|[5-9])\b": {"prefill": False},
        r"claude-[a-z]+-(4-[7-9]|[5-9])\b": _NO_SAMPLING,
        r"claude-((opus|sonnet)-5-[5-9]|fable-5-[1-9])\b": {
            "forced_tools": False,
            "efforts": ("low", "medium", "high", "xhigh", "max"),
        },
    },
    default_max_tokens=32_000,
    max_temperature=1.0,
    search="native",
    loose_output=False,
    efforts=("none", "low", "medium", "high", "xhigh", "max"),
    tool_name=r"[a-zA-Z0-9_-]{1,128}",
    json_with_tools=True,
    schema=SchemaRules(
        keywords=_words("pattern format minItems const default"),
        formats=_words("date-time time date duration email hostname uri ipv4 ipv6 uuid"),
        object_root=True,
        closed_objects=True,
        recursion=False,
        max_min_items=1,
    ),
)

_GEMINI_QUIRKS = Quirks(
    max_stops=5,
    efforts=("minimal", "low", "medium", "high"),
    tool_name=r"[a-zA-Z0-9_:.-]{1,128}",
    schema=SchemaRules(keywords=_words("format minimum maximum minItems maxItems prefixItems")),
    loose_tool_refs=False,
    loose_output=False,
    json_with_tools=True,
    inline_system=False,
    user_first=True,
    prefill=False,
    signed_calls=True,
    max_embed_texts=100,
    search="native",
)
_BEFORE_GEMINI_3 = {"json_with_tools": False, "media_in_results": False, "signed_calls": False}
GENERATE_CONTENT = Api(
    "generate_content",
    _GEMINI_QUIRKS,
    {
        r"gemini-[12]": {**_BEFORE_GEMINI_3, "efforts": ()},
        r"gemini-2\.5": {"thinking_budget": True, "efforts": ("none", *_GEMINI_QUIRKS.efforts)},
        r"gemini-2\.5-pro": {"efforts": _GEMINI_QUIRKS.efforts},
        r"gemini-3.*-pro": {"efforts": ("low", "medium", "high")},
    },
    prefix="/{version}",
    key_header="x-goog-api-key",
    version="v1beta",
    platform="gemini",
    operations=("count_tokens", "files", "models", "embeddings", "batches"),
)
_INTERACTIONS = tuned(
    replace(GENERATE_CONTENT, dialect="interactions", operations=("files", "models", "embeddings")),
    {r"gemini-[12]": _BEFORE_GEMINI_3},
    efforts=("minimal", "low", "medium", "high", "xhigh"),
    media=r"(image|audio|video)/.*|application/(pdf|msword|vnd\..*)|text/csv",
)

MAKERS = (
    Vendor(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        (OPENAI_RESPONSES, OPENAI_CHAT),
        url_env="OPENAI_BASE_URL",
        header_env={"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"},
    ),
    Vendor(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        (replace(CLAUDE, prefix="/v1"),),
        url_env="ANTHROPIC_BASE_URL",
        token_env="ANTHROPIC_AUTH_TOKEN",
    ),
    Vendor("xai", "https://api.x.ai/v1", ("XAI_API_KEY",), (_XAI_RESPONSES, _XAI_CHAT)),
    Vendor(
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        (GENERATE_CONTENT, _INTERACTIONS),
        url_env="GOOGLE_GEMINI_BASE_URL",
    ),
)
