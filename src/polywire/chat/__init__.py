"""A conversation that keeps its history, and can be saved or moved to another provider."""

from .faces import AsyncChat, Chat

__all__ = ["AsyncChat", "Chat"]
