"""Every exception that polywire raises, named for its cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .types import Attempt, GenerateResult


class PolywireError(Exception):
    """The base of every error."""

    status: int | None = None
    """The HTTP status. An error inside a 200 has the status that its payload means."""
    retryable: bool = False
    """Whether the same request may succeed later."""
    retry_after: float | None = None
    """Seconds that the server asked us to wait."""
    request_id: str | None = None
    partial: GenerateResult | None = None
    """What had arrived, and what had been done and spent, before the failure."""
    provider: str | None = None
    code: str | None = None
    """The provider's own name for the error."""
    body: Any = None
    """The provider's error payload, with keys removed."""
    attempts: Sequence[Attempt] = ()
    """Every request of this call that failed."""


class ConfigurationError(PolywireError):
    """A key, vendor, option or extra is missing or wrong. Nothing was sent."""


class InvalidRequestError(PolywireError):
    """The request is wrong, so sending it again will not help."""


class ContextOverflowError(InvalidRequestError):
    """The prompt is longer than the model's context window."""


class UnsupportedError(InvalidRequestError):
    """This API cannot do what was asked. Nothing was sent."""


class LossError(InvalidRequestError):
    """With `strict=True`: the request would lose something in translation. Nothing was sent."""


class FileError(InvalidRequestError):
    """A file is missing, empty or unreadable, or the provider could not process it."""


class AuthenticationError(PolywireError):
    """The provider did not accept the key."""


class PermissionDeniedError(PolywireError):
    """The key may not use this model or feature."""


class NotFoundError(PolywireError):
    """The model, file or endpoint does not exist."""


class RateLimitError(PolywireError):
    """Too many requests or tokens for now."""

    retryable = True


class QuotaError(PolywireError):
    """Credit or quota is used up, and a short wait will not bring it back."""


class ServerError(PolywireError):
    """The provider failed."""

    retryable = True


class OverloadedError(ServerError):
    """The provider has no capacity for now."""


class RequestTimeoutError(PolywireError):
    """There was no progress for `timeout` seconds."""

    retryable = True


class DeadlineError(RequestTimeoutError):
    """The whole call took longer than `deadline`."""

    retryable = False


class ConnectionFailedError(PolywireError):
    """The connection could not be made, or broke."""

    retryable = True


class StreamInterruptedError(ConnectionFailedError):
    """A stream ended before the provider said that the answer was complete."""


class MalformedResponseError(PolywireError):
    """The reply is not what this API sends."""

    retryable = True


class ResponseTooLargeError(MalformedResponseError):
    """The reply passed `max_event_bytes` or `max_response_bytes`."""

    retryable = False


class RoundLimitError(PolywireError):
    """The model still wanted to go on after `max_rounds`. `partial` holds the work so far."""


class CallbackError(PolywireError):
    """A function that you passed, other than a tool, raised."""


class OutputError(PolywireError):
    """The model answered, but not with the value asked for. `partial` holds its reply."""


class TruncatedOutputError(OutputError):
    """The answer stopped before its end, usually at `max_tokens`."""


class RefusalError(OutputError):
    """The model, or a filter, refused."""


class InvalidOutputError(OutputError):
    """The answer does not match the schema, even after the repair attempts."""


class FallbackError(PolywireError):
    """Every target failed. The message lists the causes, and `attempts` holds them."""


class BudgetError(PolywireError):
    """The budget is spent, or cannot be kept. The next request was not sent."""


class StorageError(PolywireError):
    """Saved data is damaged, too new, or cannot be read or written."""


def missing_extra(extra: str, purpose: str) -> ConfigurationError:
    """polywire is on no index, so the command names the place that it was installed from."""
    import json
    from importlib.metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="polywire"))
    origin = json.loads(next(filter(None, records), '{"url": "<its path or git URL>"}'))
    url = ("git+" if "vcs_info" in origin else "") + origin["url"]
    return ConfigurationError(f'{purpose} needs the `{extra}` extra: pip install "polywire[{extra}] @ {url}"')
