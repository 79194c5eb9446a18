"""One interface to OpenAI, Anthropic, xAI and Gemini."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ._public import *  # noqa: F403
else:
    # `import polywire` loads nothing until a name is used.
    def __getattr__(name):
        if name == "__all__" or not name.startswith("_"):
            public = import_module("._public", __name__)
            if name == "__all__" or name in public.__all__:
                globals()[name] = getattr(public, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
