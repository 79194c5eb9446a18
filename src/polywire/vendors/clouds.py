"""The clouds, which serve the makers' dialects at their own addresses."""

from __future__ import annotations

from msgspec.structs import replace

from .makers import CLAUDE, GENERATE_CONTENT, OPENAI_CHAT, OPENAI_RESPONSES
from .rows import Vendor, tuned

_AZURE = Vendor(
    "azure",
    "https://{resource}.openai.azure.com",
    ("AZURE_OPENAI_API_KEY",),
    [
        replace(api, prefix="/openai/v1", key_header="api-key", operations=("files", "models", "embeddings"))
        for api in (OPENAI_RESPONSES, OPENAI_CHAT)
    ],
    url_env="AZURE_OPENAI_ENDPOINT",
    place_env={"resource": ()},
    cloud="azure",
)
_VERTEX_PREFIX = "/projects/{project}/locations/{region}/publishers"
_VERTEX = Vendor(
    "vertex",
    "https://{region}-aiplatform.googleapis.com",
    apis=[
        tuned(
            replace(
                GENERATE_CONTENT,
                prefix=f"/{{version}}{_VERTEX_PREFIX}/google",
                key_header="authorization",
                version="v1beta1",
                platform="vertex",
                operations=("count_tokens",),
            ),
            {**GENERATE_CONTENT.models, r"gemini-[3-9]": {"partial_args": True}},
        )
    ],
    place_env={"project": ("GOOGLE_CLOUD_PROJECT",), "region": ("GOOGLE_CLOUD_LOCATION",)},
    regional_urls={
        "global": "https://aiplatform.googleapis.com",
        "us": "https://aiplatform.us.rep.googleapis.com",
        "eu": "https://aiplatform.eu.rep.googleapis.com",
    },
    cloud="google",
)
_BEDROCK = Vendor(
    "bedrock",
    "https://bedrock-mantle.{region}.api.aws/openai/v1",
    ("AWS_BEARER_TOKEN_BEDROCK",),
    [tuned(replace(api, operations=()), {}, search=None) for api in (OPENAI_RESPONSES, OPENAI_CHAT)],
    place_env={"region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
    cloud="aws",
)

CLOUDS = (
    replace(
        _AZURE,
        serves="claude",
        base_url="https://{resource}.services.ai.azure.com",
        key_env=("ANTHROPIC_FOUNDRY_API_KEY",),
        url_env="ANTHROPIC_FOUNDRY_BASE_URL",
        place_env={"resource": ("ANTHROPIC_FOUNDRY_RESOURCE",)},
        apis=[replace(CLAUDE, prefix="/anthropic/v1", operations=("count_tokens",))],
    ),
    _AZURE,
    replace(
        _VERTEX,
        serves="claude",
        place_env={
            "project": ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
            "region": ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"),
        },
        apis=[
            replace(
                tuned(CLAUDE, CLAUDE.models, model_in_path=True),
                prefix=f"/v1{_VERTEX_PREFIX}/anthropic",
                key_header="authorization",
                version="vertex-2023-10-16",
                version_header=None,
                operations=(),
            )
        ],
    ),
    _VERTEX,
    replace(
        _BEDROCK,
        serves="claude",
        base_url="https://bedrock-mantle.{region}.api.aws/anthropic",
        apis=[
            replace(tuned(CLAUDE, CLAUDE.models, search=None), prefix="/v1", key_header="authorization", operations=())
        ],
    ),
    _BEDROCK,
)
