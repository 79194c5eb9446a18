"""Turns a provider's error payload into a typed error. Codes outrank prose."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..errors import (
    AuthenticationError,
    ConfigurationError,
    ContextOverflowError,
    InvalidRequestError,
    MalformedResponseError,
    NotFoundError,
    OverloadedError,
    PermissionDeniedError,
    PolywireError,
    QuotaError,
    RateLimitError,
    RequestTimeoutError,
    ServerError,
)
from . import jsonio
from .http import redactor

_MAX_MESSAGE = 1500

# The status that a code means when it arrives inside a 200.
_CODES = {
    400: "invalid_request_error invalid_request invalid_argument failed_precondition bad_request "
    "invalid_prompt context_length_exceeded content_filter "
    "tool_use_failed exceed_context_size_error",
    401: "authentication_error authentication invalid_api_key unauthenticated api_key_invalid",
    402: "billing_error payment_required",
    403: "permission_error permission_denied",
    404: "not_found_error not_found model_not_found",
    413: "request_too_large",
    429: "rate_limit_error rate_limit_exceeded resource_exhausted too_many_requests",
    500: "api_error server_error internal",
    503: "unavailable service_unavailable server_is_overloaded slow_down",
    504: "timeout_error deadline_exceeded",
    529: "overloaded_error",
}
_STATUS_OF = {code: status for status, codes in _CODES.items() for code in codes.split()}
# Google's batch results carry gRPC codes.
_STATUS_OF_GRPC = {3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 14: 503, 16: 401}
_QUOTA_CODE = (
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|quota_exceeded"
    r"|\w+_(spend|usage)_limit_(exceeded|reached)"
)
_MISTAKE_CODE = r"^invalid|^unsupported|image|_policy|_mismatch$"
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "too_many_prompt_tokens"}
_OVERFLOW_WORDS = (
    r"prompt (is )?too long|input token count|context (length|window|size|limit)"
    r"|maximum prompt length"
)
_CLASS_OF: dict[int, type[PolywireError]] = {
    401: AuthenticationError,
    402: QuotaError,
    403: PermissionDeniedError,
    404: NotFoundError,
    408: RequestTimeoutError,
    409: ServerError,
    429: RateLimitError,
    503: OverloadedError,
    504: RequestTimeoutError,
    529: OverloadedError,
}
_ADVICE: dict[type[PolywireError], str] = {
    AuthenticationError: "Check the API key.",
    PermissionDeniedError: "Use a key that has access, or another model.",
    NotFoundError: "Check the model name, the id and `base_url`.",
    QuotaError: "Add credit or raise the quota; retrying will not help.",
    RateLimitError: "Slow down, or add a `fallback`.",
    ContextOverflowError: "Shorten the prompt, or use a model with a longer context.",
    InvalidRequestError: "Change the request; `prepare()` shows what is sent.",
    ConfigurationError: "Redirects are not followed: set `base_url` to the final address.",
}


def from_response(status: int, body: bytes) -> PolywireError:
    try:
        payload = jsonio.loads(body)
    except ValueError:
        payload = body.decode(errors="replace")
    return from_payload(payload, status)


def from_payload(payload: Any, status: int | None = None) -> PolywireError:
    """`status` is None for an error that came inside a 200."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    outer = payload if isinstance(payload, dict) else {"message": payload}
    inner = outer["error"] if isinstance(outer.get("error"), dict) else outer
    details = _objects(inner.get("details"))
    labels = [
        *(detail.get(key) for detail in details for key in ("error_code", "reason")),
        *(inner.get(key) for key in ("code", "type", "status", "status_code")),
    ]
    codes = [label.lower().replace("-", "_") for label in labels if isinstance(label, str)]
    words = _words(inner)
    exhausted = any(re.fullmatch(_QUOTA_CODE, code) for code in codes)
    status = status or _status_meant(labels, codes, exhausted)

    if exhausted or _quota_is_spent(status, details, words, prose_only=inner is outer):
        kind: type[PolywireError] = QuotaError
    elif status == 400:
        kind = _kind_of_400(codes, words)
    elif status < 400:
        kind = ConfigurationError
    else:
        usual = ServerError if status >= 500 else InvalidRequestError
        kind = _CLASS_OF.get(status, usual)
    advice = _ADVICE.get(kind, "Try again later, or add a `fallback`.")
    error = kind(f"{words.strip() or 'No details.'} (HTTP {status}) {advice}")
    error.status, error.body = status, payload
    error.code = next((label for label in labels if isinstance(label, str)), None)
    if isinstance(request_id := outer.get("request_id"), str):
        error.request_id = request_id
    for detail in details:
        if "retryDelay" in detail:
            error.retry_after = _seconds(str(detail["retryDelay"]).removesuffix("s"))
    return error


def apply_hints(error: PolywireError, headers: Mapping[str, str]) -> None:
    """Reads what the headers of a failed response say about retrying."""
    if (milliseconds := _seconds(headers.get("retry-after-ms", ""))) is not None:
        error.retry_after = milliseconds / 1000
    elif (seconds := _seconds_or_date(headers.get("retry-after", ""))) is not None:
        error.retry_after = seconds
    verdict = headers.get("x-should-retry")
    if verdict in ("true", "false") and not isinstance(error, QuotaError):
        error.retryable = verdict == "true"


def request_id_in(headers: Mapping[str, str]) -> str | None:
    return headers.get("x-request-id") or headers.get("request-id")


def malformed(problem: object, data: bytes = b"") -> MalformedResponseError:
    seen = f" It began: {data[: 4 * _MAX_MESSAGE].decode(errors='replace')}" if data else ""
    return MalformedResponseError(
        f"The reply is not what this API sends ({problem}). Check `base_url` and `api`.{seen}"
    )


def seal(error: PolywireError, provider: str, secrets: Sequence[str]) -> None:
    """Makes an error safe to show and to log: no key, no control codes, no chained cause."""
    redact = redactor(secrets)

    def clean(value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            return redact(value)
        if depth > 32:
            return None
        if isinstance(value, dict):
            return {clean(key): clean(item, depth + 1) for key, item in value.items()}
        return [clean(item, depth + 1) for item in value] if isinstance(value, list) else value

    message = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", jsonio.mend(clean(str(error))))
    if len(message) > _MAX_MESSAGE:
        message = message[:_MAX_MESSAGE] + "…"
    error.args = (f"{provider}: {message}",)
    error.provider = provider
    error.body, error.code, error.request_id = clean([error.body, error.code, error.request_id])
    error.__cause__ = error.__context__ = None


def _objects(value: object) -> list[dict[str, Any]]:
    return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]


def _words(error: dict[str, Any]) -> str:
    words = str(error.get("message") or error.get("error") or error.get("detail") or "")
    # OpenRouter keeps the upstream provider's words apart.
    upstream = [str(m["raw"]) for m in _objects(error.get("metadata")) if m.get("raw")]
    return " ".join([words or str(error.get("code") or error.get("type") or ""), *upstream])


def _status_meant(labels: list[Any], codes: list[str], exhausted: bool) -> int:
    for label in labels:
        if re.fullmatch(r"[45][0-9][0-9]", str(label)):
            return int(label)
        if type(label) is int and label in _STATUS_OF_GRPC:
            return _STATUS_OF_GRPC[label]
    if exhausted:
        return 429
    known = next((_STATUS_OF[code] for code in codes if code in _STATUS_OF), None)
    return known or (400 if any(re.search(_MISTAKE_CODE, code) for code in codes) else 500)


def _quota_is_spent(status: int, details: list[dict[str, Any]], words: str, *, prose_only: bool) -> bool:
    if status == 429:
        # Gemini's per-minute limit also speaks of billing, so only the quota's id tells.
        violations = [v for detail in details for v in _objects(detail.get("violations"))]
        if any("PerDay" in str(v.get("quotaId")) for v in violations) or has_no_allowance(words):
            return True
    if status == 400:
        return bool(re.search(r"credit balance is too low|specified API usage limits", words))
    return prose_only and status in (403, 429) and bool(re.search("credits|spending limit", words))


def can_never_fit(words: str) -> bool:
    """Whether a 429 says that this one request is larger than the whole limit."""
    sizes = re.search(r"Limit (\d{1,15}), (?:Used \d+, )?Requested (\d{1,15})", words)
    return bool(sizes and int(sizes[2]) > int(sizes[1]))


def has_no_allowance(words: str) -> bool:
    """Whether Gemini says that the key's tier has none of this feature at all."""
    return bool(re.search(r"\blimit: 0\b(?!\.\d)", words))


def _kind_of_400(codes: list[str], words: str) -> type[PolywireError]:
    if "api_key_invalid" in codes or re.match(r"Incorrect API key|API key not valid", words):
        return AuthenticationError
    if "model_not_found" in codes or re.match(r"Model not found|Invalid model", words):
        return NotFoundError
    if _OVERFLOW_CODES.intersection(codes) or re.search(_OVERFLOW_WORDS, words, re.IGNORECASE):
        return ContextOverflowError
    return InvalidRequestError


def _seconds(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text.strip()) else None


def _seconds_or_date(text: str) -> float | None:
    seconds = _seconds(text)
    if text and seconds is None:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return seconds
