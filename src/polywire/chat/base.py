"""What `Chat` and `AsyncChat` share: the state, and the flow of a turn."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack

from msgspec import Raw
from msgspec.structs import asdict

from ..disk import read_json, write_json
from ..errors import ConfigurationError, InvalidRequestError
from ..flows.effects import Flow
from ..flows.toolbox import Impls, Toolbox
from ..provider.base import BaseProvider, ToolFields
from ..translation.validation import as_messages
from ..types import Charge, GenerateResult, Json, Message, Part, Usage
from ..types.cost import total_cost, total_usage
from ..types.stored import StoredMessage, from_plain, loadable, to_plain
from ..wire import jsonio
from . import storage

Provider = TypeVar("Provider", bound=BaseProvider)
Said = Part | Message | Sequence[Part] | Sequence[Message] | None
_OF_ONE_PROVIDER = ("model", "extensions", "extra_headers")


class ChatFields(ToolFields, total=False):
    impls: Impls


class BaseChat(Generic[Provider]):
    _provider_type: type[BaseProvider]
    _needs_approval = _had_functions = False

    def __init__(
        self, llm: Provider, messages: Sequence[Message | Mapping[str, Any]] = (), **settings: Unpack[ChatFields]
    ) -> None:
        """`settings` apply to every turn: `system`, `tools`, `budget` and so on."""
        for name in settings:
            if name in _OF_ONE_PROVIDER:
                raise ConfigurationError(
                    f"`{name}` belongs to one provider, and a chat can move. "
                    "Set it in get_provider(), or for a single turn."
                )
            if name not in ChatFields.__optional_keys__:
                raise ConfigurationError(f"`{name}` is not a setting of a chat.")
        self.llm = llm
        """Who answers next. Assign another provider at any time."""
        self.messages = as_messages(messages)
        self.system = settings.pop("system", None)
        self.settings = settings
        self.charges: list[Charge] = []

    @property
    def usage(self) -> Usage:
        """Everything used so far, failed turns included."""
        return total_usage(self.charges)

    @property
    def cost(self) -> float | None:
        """US dollars so far, or None if any part is unknown."""
        return total_cost(self.charges)

    def to_dict(self) -> Json:
        """The whole chat as JSON-safe data, less its provider and its functions."""
        return self._document(list(self._plain_messages()))

    def _plain_messages(self) -> Iterator[Json]:
        for number, message in enumerate(self.messages, 1):
            yield loadable(StoredMessage.of(message), f"chat's message {number}")

    def _document(self, messages: Sequence[object]) -> Json:
        settings: Mapping[str, Any] = self.settings
        toolbox = Toolbox(settings.get("tools", ()), settings.get("impls", ()))
        stored = storage.StoredChat(
            "polywire.chat",
            self.system,
            storage.StoredSettings(**{name: settings.get(name) for name in storage.StoredSettings.__struct_fields__}),
            toolbox.definitions,
            [],
            self.charges,
            self._needs_approval or settings.get("approve") is not None,
            self._had_functions or toolbox.has_functions,
        )
        return to_plain(stored, storage.VERSION, "chat") | {"messages": messages}

    @classmethod
    def from_dict(cls, data: Json, llm: Provider, **settings: Unpack[ChatFields]) -> Self:
        """`settings` replace the saved ones. Functions are not saved, so give `tools` again."""
        stored = from_plain(data, storage.StoredChat, storage.VERSION, "chat")
        if stored.needs_approval and "approve" not in settings and settings.keys() & {"tools", "impls"}:
            raise ConfigurationError("This chat's tools needed approval. Pass `approve`, or None.")
        saved: Any = {name: v for name, v in asdict(stored.settings).items() if v is not None}
        saved |= {"system": stored.system, "tools": stored.tools, **settings}
        chat = cls(llm, [message.message() for message in stored.messages], **saved)
        chat.charges = stored.charges
        chat._needs_approval = stored.needs_approval and "approve" not in settings
        chat._had_functions = stored.had_functions and "tools" not in settings
        return chat

    def save(self, path: str | os.PathLike[str]) -> None:
        # Encoded one by one, or the garbage collector would walk a copy of the whole chat again and again.
        write_json(path, self._document([Raw(jsonio.dumps(plain)) for plain in self._plain_messages()]))

    @classmethod
    def load(cls, path: str | os.PathLike[str], llm: Provider, **settings: Unpack[ChatFields]) -> Self:
        return cls.from_dict(read_json(path), llm, **settings)

    def _turn(
        self, said: Said, fields: Mapping[str, Any], schema: object = None, *, stream: bool = False
    ) -> Flow[GenerateResult]:
        """The history grows only by whole steps, so a turn can fail or be dropped at any point."""
        llm = self.llm
        if not isinstance(llm, self._provider_type):
            raise ConfigurationError(f"{type(self).__name__} needs an {self._provider_type.__name__}.")
        if llm._endpoint.dialect.uses_server_state(fields.get("extensions")):
            raise InvalidRequestError("A chat holds its own history, so it takes no server state.")
        unsaved = _new_messages(said)
        history = [*self.messages, *unsaved]

        def keep(messages: list[Message]) -> None:
            self.messages += [*unsaved, *messages]
            unsaved.clear()

        call = llm._call(stream=stream)
        call.on_commit, call.ledger = keep, self.charges
        merged: dict[str, Any] = {"system": self.system, **self.settings, **fields}
        if schema is not None:
            return llm._structured(call, history, schema, merged)
        loop = llm._loop(call, history, merged.pop("impls", ()), merged)
        # With definitions and no functions, the caller answers the calls.
        loop.runs_calls = loop.toolbox.has_functions or not loop.toolbox.definitions
        is_missing_functions = self._had_functions and not loop.runs_calls
        return call.concluding(_refusing_calls(loop.answer()) if is_missing_functions else loop.answer())


def _refusing_calls(flow: Flow[GenerateResult]) -> Flow[GenerateResult]:
    result = yield from flow
    if result.tool_calls:
        name = result.tool_calls[0].name
        raise ConfigurationError(f"The model called {name!r}, but functions are not saved. Load with tools=[...].")
    return result


def _new_messages(said: Any) -> list[Message]:
    if said is None:
        return []
    items = said if isinstance(said, list | tuple) else [said]
    if not all(isinstance(item, Part) for item in items):
        return as_messages(said)
    if not any(not isinstance(item, str) or item.strip() for item in items):
        raise InvalidRequestError("The message is empty. To carry on without one, pass nothing.")
    return [Message("user", said if isinstance(said, str) else list(items))]
