"""What a vendor's row holds, and the plain form of each dialect that rows start from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..quirks import Quirks

DialectName = Literal["responses", "chat", "messages", "generate_content", "interactions"]

Platform = Literal["openai", "anthropic", "xai", "gemini", "vertex"]
Operation = Literal["count_tokens", "files", "models", "embeddings", "batches"]


class Api(Struct, frozen=True):
    """One dialect as a vendor serves it."""

    dialect: DialectName
    quirks: Quirks = Quirks()
    models: Mapping[str, Mapping[str, Any]] = {}
    """Changes to `quirks` for models whose name matches a pattern, applied in order."""
    prefix: str = ""
    """What stands between the base URL and the dialect's paths."""
    key_header: str = "authorization"
    version: str = ""
    version_header: str | None = None
    platform: Platform = "openai"
    """Whose REST API the operations other than generation follow."""
    operations: Sequence[Operation] = ()

    def quirks_for(self, model: str) -> Quirks:
        quirks = self.quirks
        for pattern, changes in self.models.items():
            if re.search(pattern, model):
                quirks = replace(quirks, **changes)
        return quirks


IMAGES = "image/(png|jpeg|gif|webp)"

CHAT = Api(
    "chat",
    Quirks(media="image/.*|application/pdf", document_urls=False, media_in_results=False),
    operations=("files", "models", "embeddings"),
)
RESPONSES = Api(
    "responses",
    Quirks(max_stops=0, call_id=r"[a-zA-Z0-9_-]{1,64}", hides_truncation=True),
    operations=("count_tokens", "files", "models", "embeddings"),
)
MESSAGES = Api(
    "messages",
    Quirks(
        default_max_tokens=8192,
        inline_system=False,
        call_id=r"[a-zA-Z0-9_-]+",
        media=f"{IMAGES}|application/pdf|text/.*",
    ),
    key_header="x-api-key",
    version="2023-06-01",
    version_header="anthropic-version",
    platform="anthropic",
    operations=("count_tokens", "files", "models"),
)


class Vendor(Struct, frozen=True):
    """A host of models. Pass your own in `get_provider(..., vendors=[...])`."""

    name: str
    base_url: str | None = None
    key_env: Sequence[str] = ()
    """Variables that hold the key; the first that is set wins."""
    apis: Sequence[Api] = (CHAT,)
    """The default comes first."""
    needs_key: bool = True
    url_env: str | None = None
    token_env: str | None = None
    """A variable that holds a bearer token, used when there is no key."""
    header_env: Mapping[str, str] = {}
    serves: str = ""
    """A pattern of model names, where a vendor has several rows. The first match is used."""
    place_env: Mapping[str, Sequence[str]] = {}
    """Variables for the `{region}`, `{project}` or `{resource}` in its URL and prefixes."""
    regional_urls: Mapping[str, str] = {}
    """Regions whose URL does not follow `base_url`."""
    cloud: Literal["azure", "google", "aws"] | None = None
    """Whose credentials to use when there is no key."""


def tuned(api: Api, models: Mapping[str, Mapping[str, Any]], **quirks: Any) -> Api:
    return replace(api, models=models, quirks=replace(api.quirks, **quirks))
