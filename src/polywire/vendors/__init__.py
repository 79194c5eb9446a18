"""Who serves which dialect, where, and with what quirks. A vendor is a row of data."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..errors import ConfigurationError
from .clouds import CLOUDS
from .hosts import HOSTS
from .makers import MAKERS
from .rows import CHAT, MESSAGES, RESPONSES, Api, DialectName, Operation, Vendor

__all__ = ["CHAT", "MESSAGES", "RESPONSES", "VENDORS", "Api", "DialectName", "Operation", "Vendor"]

VENDORS = (*MAKERS, *CLOUDS, *HOSTS)


def find(name: str, model: str, dialect: str | None, own: Sequence[Vendor]) -> tuple[Vendor, Api]:
    rows = [row for row in own if row.name == name] or [row for row in VENDORS if row.name == name]
    if not rows:
        known = ", ".join(dict.fromkeys(row.name for row in (*VENDORS, *own)))
        raise ConfigurationError(f"{name!r} is not a vendor. Write 'vendor/model', with one of: {known}.")
    rows.sort(key=lambda row: not re.search(row.serves, model))
    offers = [(row, api) for row in rows for api in row.apis]
    for row, api in offers:
        if dialect in (None, api.dialect):
            return row, api
    offered = ", ".join(api.dialect for _, api in offers)
    raise ConfigurationError(f"{name} has no api {dialect!r}. Use one of: {offered}.")
