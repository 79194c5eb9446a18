"""The sync and async faces. Each method hands a shared flow to its driver."""

from .awaiting import AsyncLLMProvider, get_async_provider
from .base import ProviderOptions
from .blocking import LLMProvider, get_provider

__all__ = ["AsyncLLMProvider", "LLMProvider", "ProviderOptions", "get_async_provider", "get_provider"]
