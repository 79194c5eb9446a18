"""Each platform's batch calls. A request's id is its position in the input."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from ..dialects.base import Draft, count
from ..dialects.generate_content.request import model_name
from ..endpoint import Endpoint
from ..errors import PolywireError
from ..flows.call import Call
from ..flows.effects import Flow
from ..flows.exchange import Exchange
from ..flows.retry import perform
from ..types import Batch, BatchStatus, Json
from ..wire import failures, jsonio
from ..wire.http import path_segment
from .files import file_path, upload

Outcome = Json | PolywireError | None
Outcomes = dict[str, Outcome]


class Platform(ABC):
    collection = "/batches"
    cancel_suffix = "/cancel"
    mixes_models = False

    def __init__(self, endpoint: Endpoint, call: Call) -> None:
        self.endpoint, self.call = endpoint, call

    @abstractmethod
    def submit(self, first: Draft, bodies: list[Json]) -> Flow[Batch]: ...

    @abstractmethod
    def read(self, reply: Json) -> Batch: ...

    @abstractmethod
    def outcomes(self, batch: Batch) -> Flow[Outcomes]: ...

    def get(self, batch_id: str) -> Flow[Batch]:
        # A failed batch has an `error`, which is not a failure of this request.
        request = self.endpoint.request("GET", self.path(batch_id))
        return perform(self.endpoint, request, self.call, lambda e: self.read(jsonio.loads(e.body)))

    def cancel(self, batch_id: str) -> Flow[None]:
        request = self.endpoint.request("POST", self.path(batch_id) + self.cancel_suffix)
        return perform(self.endpoint, request, self.call, lambda exchange: None)

    def path(self, batch_id: str) -> str:
        return f"{self.collection}/{path_segment(batch_id.removeprefix('batches/'))}"

    def create(self, path: str, body: Json, first: Draft) -> Flow[Batch]:
        """Not sent again after a lost reply: that could run, and bill, the batch twice."""
        request = self.endpoint.request("POST", path, body, first.request.extra_headers)
        return perform(self.endpoint, request, self.call, lambda e: self.read(e.json()), repeatable=False)

    def upload_lines(self, lines: Iterable[Json]) -> Flow[str]:
        with TemporaryDirectory() as folder:
            with (path := Path(folder, "batch.jsonl")).open("wb") as file:
                file.writelines(jsonio.dumps(line) + b"\n" for line in lines)
            ref = yield from upload(self.endpoint, self.call, path, "application/jsonl", "batch", None)
        return ref.id

    def download(self, path: str, read_line: Callable[[Json], tuple[str, Outcome]]) -> Flow[Outcomes]:
        def read(exchange: Exchange) -> Outcomes:
            lines = filter(bytes.strip, exchange.body.splitlines())
            return dict(read_line(jsonio.loads(line)) for line in lines)

        return perform(self.endpoint, self.endpoint.request("GET", path), self.call, read)


class _OpenAI(Platform):
    def submit(self, first: Draft, bodies: list[Json]) -> Flow[Batch]:
        url = "/v1" + self.endpoint.dialect.path(first)
        file_id = yield from self.upload_lines(
            {"custom_id": str(n), "method": "POST", "url": url, "body": body} for n, body in enumerate(bodies)
        )
        body = {"input_file_id": file_id, "endpoint": url, "completion_window": "24h"}
        # The counts stay at zero until the file is validated, and a cancelled batch may never be.
        body_with_size = body | {"metadata": {"requests": str(len(bodies))}}
        return (yield from self.create(self.collection, body_with_size, first))

    def read(self, reply: Json) -> Batch:
        counts, state = reply.get("request_counts"), reply["status"]
        status: BatchStatus = "ended" if state in ("completed", "expired", "cancelled") else "running"
        total = count(counts, "total") or int((reply.get("metadata") or {}).get("requests", 0))
        succeeded = count(counts, "completed") or 0
        return Batch(reply["id"], "failed" if state == "failed" else status, total, succeeded, reply)

    def outcomes(self, batch: Batch) -> Flow[Outcomes]:
        def read_line(line: Json) -> tuple[str, Outcome]:
            response = line.get("response")
            if response is None:
                return line["custom_id"], failures.from_payload(line)
            body, status = response["body"], response["status_code"]
            return line["custom_id"], body if status == 200 else failures.from_payload(body, status)

        found: Outcomes = {}
        for key in ("output_file_id", "error_file_id"):
            if batch.raw.get(key):
                found |= yield from self.download(f"{file_path(batch.raw[key])}/content", read_line)
        return found


class _Anthropic(Platform):
    collection = "/messages/batches"
    mixes_models = True

    def submit(self, first: Draft, bodies: list[Json]) -> Flow[Batch]:
        requests = [{"custom_id": str(n), "params": body} for n, body in enumerate(bodies)]
        return self.create(self.collection, {"requests": requests}, first)

    def read(self, reply: Json) -> Batch:
        counts = reply["request_counts"]
        status: BatchStatus = "ended" if reply["processing_status"] == "ended" else "running"
        return Batch(
            reply["id"], status, sum(count(counts, state) or 0 for state in counts), counts["succeeded"], reply
        )

    def outcomes(self, batch: Batch) -> Flow[Outcomes]:
        def read_line(line: Json) -> tuple[str, Outcome]:
            result = line["result"]
            failed = result["type"] == "errored"
            return line["custom_id"], failures.from_payload(result["error"]) if failed else result.get("message")

        return self.download(f"{self.path(batch.id)}/results", read_line)


class _Gemini(Platform):
    cancel_suffix = ":cancel"
    max_inline_bytes = 19_000_000

    def submit(self, first: Draft, bodies: list[Json]) -> Flow[Batch]:
        inline = [{"request": body, "metadata": {"key": str(n)}} for n, body in enumerate(bodies)]
        source: Json = {"requests": {"requests": inline}}
        if len(jsonio.dumps(source)) > self.max_inline_bytes:
            lines = ({"key": str(n), "request": body} for n, body in enumerate(bodies))
            source = {"fileName": file_path((yield from self.upload_lines(lines))).lstrip("/")}
        model = model_name(first.model)
        body = {"batch": {"displayName": "polywire", "model": model, "inputConfig": source}}
        return (yield from self.create(f"/{model}:batchGenerateContent", body, first))

    def read(self, reply: Json) -> Batch:
        about = reply.get("metadata") or {}
        state, counts = about.get("state", "").rpartition("_")[2], about.get("batchStats") or {}
        status: BatchStatus = "ended" if state in ("SUCCEEDED", "CANCELLED", "EXPIRED") else "running"
        total, succeeded = (int(counts.get(k, 0)) for k in ("requestCount", "successfulRequestCount"))
        return Batch(reply["name"], "failed" if state == "FAILED" else status, total, succeeded, reply)

    def outcomes(self, batch: Batch) -> Flow[Outcomes]:
        def read_line(line: Json) -> tuple[str, Outcome]:
            error = line.get("error") or line.get("status")
            key = line.get("key") or line["metadata"]["key"]
            return key, failures.from_payload({"error": error}) if error else line["response"]

        output = batch.raw["metadata"].get("output") or batch.raw.get("response") or {}
        if name := output.get("responsesFile"):
            return (yield from self.download(f"{file_path(name)}:download?alt=media", read_line))
        try:
            return dict(map(read_line, output.get("inlinedResponses", {}).get("inlinedResponses", ())))
        except jsonio.SHAPE_ERRORS as error:
            raise failures.malformed(repr(error)) from None


PLATFORMS: dict[str, type[Platform]] = {"openai": _OpenAI, "anthropic": _Anthropic, "gemini": _Gemini}
