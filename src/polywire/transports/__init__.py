"""HTTP, behind a small protocol: urllib3 for sync calls and aiohttp for async ones."""

from .network import Network
from .protocol import AsyncResponse, AsyncTransport, Response, Transport

__all__ = ["AsyncResponse", "AsyncTransport", "Network", "Response", "Transport"]
