"""What the two faces share: set-up, and the flow behind each method."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from time import monotonic
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from msgspec.structs import replace

from ..bulk import MapOptions
from ..endpoint import Endpoint
from ..endpoint.options import VENDOR_OPTIONS, EndpointOptions, check_options
from ..errors import ConfigurationError
from ..flows.call import Call, Recovery
from ..flows.effects import Flow
from ..flows.loop import Loop, LoopOptions
from ..flows.route import Route
from ..flows.toolbox import Impls
from ..flows.turn import take_turn
from ..hooks import Hooks
from ..translation.validation import as_request
from ..types import GenerateRequest, GenerateResult, PreparedRequest, Prompt, RequestFields, WebSearch
from ..wire import jsonio
from ..wire.http import masked

if TYPE_CHECKING:
    # A JSON Schema leaves T unsolved, and its value is then `Any`. Defaults need Python 3.13.
    import typing_extensions

    from ..bulk.run import Bulk

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")
Schema = Mapping[str, Any] | UnionType


class ProviderOptions(EndpointOptions, total=False):
    deadline: float | None
    fallback: Sequence[str | BaseProvider] | None
    recover: Recovery
    hooks: Sequence[Hooks]


class ToolFields(RequestFields, LoopOptions, total=False):
    pass


class StructuredFields(ToolFields, total=False):
    impls: Impls
    max_repairs: int
    """How many times to send an invalid answer back for correction. The default is 2."""


class SearchFields(ToolFields, total=False):
    allowed_domains: Sequence[str] | None
    blocked_domains: Sequence[str] | None
    max_uses: int | None
    location: Mapping[str, str] | None


class MapFields(RequestFields, MapOptions, total=False):
    pass


class BaseProvider:
    def __init__(self, name: str, options: ProviderOptions) -> None:
        check_options(options, ProviderOptions.__optional_keys__)
        self._made_from = name, options
        self._endpoint = Endpoint(name, options)
        self._route = Route(
            self._endpoint,
            [one for target in options.get("fallback") or () for one in self._fallbacks(target, options)],
        )
        self._recover = options.get("recover", "raise")
        self._hooks = tuple(options.get("hooks") or ())
        if not all(isinstance(hook, Hooks) for hook in self._hooks):
            raise ConfigurationError("`hooks` must be a list of instances of polywire.Hooks.")
        self._deadline = options.get("deadline")

    def __reduce__(self) -> tuple[Any, ...]:
        """Only what the caller gave travels, so a key from the environment is read again."""
        return type(self), self._made_from

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._endpoint)!r}, api={self._endpoint.api.dialect!r})"

    def prepare(
        self, req: Prompt, *, stream: bool = False, schema: object = None, **fields: Unpack[RequestFields]
    ) -> PreparedRequest:
        """What would be sent, and its warnings. `schema` is as for `structured_output`."""
        request = as_request(req, fields)
        if schema is not None:
            from ..schema.shapes import shape_of

            request.json_schema = {"schema": shape_of(schema).schema}
        draft, body = self._endpoint.translate(request, stream=stream, may_reshape=schema is not None)
        http = self._endpoint.generation(draft, body)
        body = jsonio.loads(cast(bytes, http.body))
        return PreparedRequest(http.method, http.url, masked(http.headers), body, [*draft.losses])

    def _fallbacks(self, target: str | BaseProvider, options: ProviderOptions) -> list[Endpoint]:
        if isinstance(target, BaseProvider):
            return target._route.endpoints
        if not isinstance(target, str) or "/" not in target:
            raise ConfigurationError(f"A fallback is a provider or 'vendor/model', not {target!r}.")
        inherited = dict(options)
        if target.partition("/")[0] != self._endpoint.name:
            _taken(inherited, frozenset(VENDOR_OPTIONS))
        return [Endpoint(target, cast(EndpointOptions, inherited))]

    def _call(self, *, stream: bool = False) -> Call:
        deadline = monotonic() + self._deadline if self._deadline else inf
        return Call(stream=stream, deadline=deadline, recover=self._recover, hooks=self._hooks)

    def _generate(self, call: Call, req: Prompt, fields: Mapping[str, Any]) -> Flow[GenerateResult]:
        return call.concluding(take_turn(self._route, as_request(req, fields), call))

    def _loop(self, call: Call, req: Prompt, impls: Impls, fields: Mapping[str, Any]) -> Loop:
        rest = dict(fields)
        options = cast(LoopOptions, _taken(rest, LoopOptions.__optional_keys__))
        return Loop(self._route, as_request(req, rest), call, impls, options)

    def _use_tools(self, call: Call, req: Prompt, impls: Impls, fields: Mapping[str, Any]) -> Flow[GenerateResult]:
        return call.concluding(self._loop(call, req, impls, fields).answer())

    def _structured(self, call: Call, req: Prompt, schema: object, fields: Mapping[str, Any]) -> Flow[GenerateResult]:
        from ..flows.structured import structured
        from ..schema.shapes import shape_of

        rest = dict(fields)
        impls, max_repairs = rest.pop("impls", ()), rest.pop("max_repairs", 2)
        loop = self._loop(call, req, impls, rest)
        return call.concluding(structured(loop, shape_of(schema), max_repairs))

    def _search(self, call: Call, req: Prompt, fields: Mapping[str, Any]) -> Flow[GenerateResult]:
        rest = dict(fields)
        settings = _taken(rest, frozenset(WebSearch.__struct_fields__))
        given = rest.get("web_search") or getattr(req, "web_search", None) or WebSearch()
        rest["web_search"] = replace(given, **settings)
        return self._use_tools(call, req, (), rest)

    def _bulk(self, requests: Iterable[Prompt], fields: Mapping[str, Any]) -> Bulk:
        from ..bulk.run import Bulk

        rest = dict(fields)
        options = cast(MapOptions, _taken(rest, MapOptions.__optional_keys__))
        as_request("", rest)
        schema = options.get("schema")

        def answer(call: Call, request: GenerateRequest) -> Flow[GenerateResult]:
            if schema is None:
                return self._generate(call, request, {})
            return self._structured(call, request, schema, {})

        target = str(self._endpoint), self._endpoint.extensions_for(GenerateRequest())
        return Bulk(requests, rest, options, target, self._call, answer)

    def _count_tokens(self, req: Prompt, fields: Mapping[str, Any]) -> Flow[int | None]:
        from ..services.tokens import count_tokens

        return count_tokens(self._endpoint, as_request(req, fields), self._call())


def _taken(fields: dict[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: fields.pop(name) for name in names & fields.keys()}
