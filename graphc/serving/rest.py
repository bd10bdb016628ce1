"""The REST API, the health checks and the metrics, as an ASGI application."""

from __future__ import annotations

import asyncio
import functools
import re
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict

from graphc.graph import errors
from graphc.serving import inference, json_values, metrics
from graphc.serving.failures import failure, status_of
from graphc.serving.functions import Feeds, Function, Outputs
from graphc.serving.options import Options
from graphc.serving.repository import Repository
from graphc.serving.scheduler import Scheduler

_Receive = Callable[[], Awaitable[Mapping[str, Any]]]
_Send = Callable[[dict[str, Any]], Awaitable[None]]

_JSON = b"content-type", b"application/json"
_MODEL = r"(?i)/v1/models/([^/:]+)(?:/versions/([0-9]{1,18})|/labels/([^/:]+))?"
_PATHS = {
    "POST": re.compile(_MODEL + ":(predict|classify|regress)"),
    "GET": re.compile(_MODEL + "(?:/(metadata))?"),
}
# Any other code is 500.
_HTTP_STATUS = {
    errors.CANCELLED: 499,
    errors.INVALID_ARGUMENT: 400,
    errors.DEADLINE_EXCEEDED: 504,
    errors.NOT_FOUND: 404,
    errors.ALREADY_EXISTS: 409,
    errors.PERMISSION_DENIED: 403,
    errors.RESOURCE_EXHAUSTED: 429,
    errors.FAILED_PRECONDITION: 400,
    errors.ABORTED: 409,
    errors.OUT_OF_RANGE: 400,
    errors.UNIMPLEMENTED: 501,
    errors.UNAVAILABLE: 503,
}


class _TooLargeError(errors.ResourceExhaustedError):
    """HTTP has a status of its own for this."""


class _Route(NamedTuple):
    api: str
    # The model's name, version and label.
    choice: tuple[str, int | None, str | None]


@functools.lru_cache(maxsize=256)
def _route(method: str, path: str) -> _Route | None:
    if method not in _PATHS or (match := _PATHS[method].fullmatch(path)) is None:
        return None
    name, version, label, api = match.groups()
    return _Route((api or "status").lower(), (name, int(version) if version else None, label))


def _as_dict(message: Any) -> Any:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


class RestApi:
    def __init__(
        self,
        repository: Repository,
        scheduler: Scheduler,
        counts: metrics.Metrics,
        options: Options,
    ) -> None:
        self._repository, self._scheduler, self._metrics = repository, scheduler, counts
        self._options = options
        self._timeout = options.rest_api_timeout_in_ms / 1000 or None
        # Of the bodies that have begun to arrive.
        self._arriving_bytes = 0

    async def __call__(self, scope: Mapping[str, Any], receive: _Receive, send: _Send) -> None:
        start, code, status, kind = time.perf_counter(), errors.OK, 200, _JSON
        route = _route(scope["method"], scope["path"])
        try:
            if route is None:
                kind, answer = self._page(scope["method"], scope["path"])
            elif scope["method"] == "GET":
                answer = self._describe(route)
            else:
                answer = await self._infer(route, await self._read_body(scope, receive))
        except Exception as error:
            code, message = status_of(error)
            status = 413 if type(error) is _TooLargeError else _HTTP_STATUS.get(code, 500)
            answer = json_values.dump({"error": message})
        if route is not None:
            self._metrics.count(
                route.choice[0], route.api, "rest", code, time.perf_counter() - start
            )
        headers = [kind, (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    def _page(self, method: str, path: str) -> tuple[tuple[bytes, bytes], bytes]:
        if method in ("GET", "HEAD"):
            if path == self._options.metrics_path:
                return (b"content-type", metrics.CONTENT_TYPE.encode()), self._metrics.page()
            if path == "/readyz" and not self._repository.is_ready:
                raise failure(errors.UNAVAILABLE, "a model has no version to serve")
            if path in ("/healthz", "/readyz"):
                return _JSON, b'{"status":"ok"}'
        code = errors.INVALID_ARGUMENT if path.lower().startswith("/v1/") else errors.NOT_FOUND
        raise failure(code, f"Malformed request: {method} {path}")

    def _describe(self, route: _Route) -> bytes:
        if route.api == "status":
            return json_values.dump(_as_dict(self._repository.status(*route.choice)))
        servable = self._repository.find(*route.choice)
        metadata = {"signature_def": _as_dict(servable.signatures)}
        return json_values.dump({"model_spec": _as_dict(servable.spec()), "metadata": metadata})

    async def _read_body(self, scope: Mapping[str, Any], receive: _Receive) -> bytes:
        event, limit = await receive(), self._options.max_request_bytes
        body: bytes = event.get("body", b"")
        if event.get("more_body"):
            self._check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
            body = await self._within_time(self._read_rest(body, receive))
        self._check_size(len(body))
        if body[:2] == b"\x1f\x8b" and (b"content-encoding", b"gzip") in scope["headers"]:
            try:
                body = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, limit + 1)
            except zlib.error as error:
                raise ValueError(f"the body is not gzip: {error}") from None
            self._check_size(len(body))
        return body

    async def _read_rest(self, first: bytes, receive: _Receive) -> bytes:
        parts, size, has_more = [first], len(first), True
        self._arriving_bytes += size
        try:
            while has_more:
                self._check_size(size)
                if self._arriving_bytes > self._options.max_queued_bytes:
                    raise failure(errors.UNAVAILABLE, "too many large requests are arriving")
                if (event := await receive())["type"] == "http.disconnect":
                    raise failure(errors.CANCELLED, "the client has gone")
                parts.append(event["body"])
                size, has_more = size + len(parts[-1]), event["more_body"]
                self._arriving_bytes += len(parts[-1])
        finally:
            self._arriving_bytes -= size
        return b"".join(parts)

    def _check_size(self, size: int) -> None:
        if size > (limit := self._options.max_request_bytes):
            raise _TooLargeError(None, None, f"the body is larger than {limit} bytes")

    async def _within_time(self, work: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(self._timeout):
                return await work
        except TimeoutError:
            raise TimeoutError(f"the request took more than {self._timeout} s") from None

    async def _run_on_thread(self, function: Function, feeds: Feeds) -> Outputs:
        outputs: Outputs = await self._within_time(self._scheduler.submit(function, feeds))
        return outputs

    async def _infer(self, route: _Route, body: bytes) -> bytes:
        servable = self._repository.find(*route.choice)
        document = json_values.parse(body)
        function = servable.function(json_values.signature_in(document))
        if route.api == "predict":
            as_rows = "instances" in document
            feeds = function.feeds_from(json_values.read_inputs(document, function.inputs))
            del document, body  # Many times the size of the arrays, and the queue may be long.
            outputs = function.run_if_quick(feeds) or await self._run_on_thread(function, feeds)
            return json_values.write_outputs(outputs, as_rows)
        limit = self._options.max_request_bytes
        examples = inference.with_context(*json_values.read_examples(document), limit)
        del document, body
        task = inference.METHODS[route.api](function, examples)
        outputs = await self._run_on_thread(function, task.feeds)
        return json_values.dump({"results": task.finish(outputs)})
