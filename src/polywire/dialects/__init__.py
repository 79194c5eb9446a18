"""One folder for each wire format. Dialects do no I/O, and none imports another."""

from importlib import import_module

from .base import Dialect


def load(name: str) -> Dialect:
    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect
