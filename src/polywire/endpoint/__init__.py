"""One vendor's API at one address, with its key: where a request can be sent."""

from .endpoint import Endpoint

__all__ = ["Endpoint"]
