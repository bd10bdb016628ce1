"""The gRPC services: PredictionService and ModelService."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from graphc.graph import errors
from graphc.serving import inference
from graphc.serving.failures import status_of
from graphc.serving.messages import messages
from graphc.serving.metrics import Metrics
from graphc.serving.options import Options
from graphc.serving.repository import Repository, choice_in
from graphc.serving.scheduler import Scheduler
from graphc.serving.servable import Servable

_Method = Callable[[Any], Awaitable[Any]]
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


def _result(method: str, answer: Any) -> dict[str, Any]:
    """A ClassificationResult or a RegressionResult."""
    if method == "regress":
        return {"regressions": [{"value": value} for value in answer.tolist()]}
    rows = [[{"label": label, "score": float(score)} for label, score in row] for row in answer]
    return {"classifications": [{"classes": row} for row in rows]}


class GrpcApi:
    """`configure` gives the server a new ModelServerConfig."""

    def __init__(
        self,
        repository: Repository,
        scheduler: Scheduler,
        metrics: Metrics,
        options: Options,
        configure: _Method,
    ) -> None:
        self._repository, self._scheduler, self._metrics = repository, scheduler, metrics
        self._max_bytes, self._configure = options.max_request_bytes, configure

    def handlers(self) -> list[Any]:
        m = messages
        services: dict[str, dict[str, tuple[_Method, Any]]] = {
            "PredictionService": {
                "Predict": (self._predict, m.PredictRequest),
                "Classify": (self._classify, m.ExamplesRequest),
                "Regress": (self._regress, m.ExamplesRequest),
                "MultiInference": (self._multi_inference, m.MultiInferenceRequest),
                "GetModelMetadata": (self._metadata, m.GetModelMetadataRequest),
            },
            "ModelService": {
                "GetModelStatus": (self._status, m.GetModelStatusRequest),
                "HandleReloadConfigRequest": (self._reload_config, m.ReloadConfigRequest),
            },
        }
        return [
            grpc.method_handlers_generic_handler(
                f"tensorflow.serving.{service}",
                {name: self._handler(*entry) for name, entry in methods.items()},
            )
            for service, methods in services.items()
        ]

    def _handler(self, method: _Method, kind: Any) -> Any:
        api = method.__name__.lstrip("_")

        async def handle(data: bytes, context: Any) -> Any:
            start, model, code = time.perf_counter(), "", errors.CANCELLED
            try:
                request = kind.FromString(data)
                model = request.model_spec.name if hasattr(request, "model_spec") else ""
                answer, code = (await method(request)).SerializeToString(), errors.OK
                return answer
            except DecodeError as error:
                code, message = errors.INVALID_ARGUMENT, str(error)
            except Exception as error:
                code, message = status_of(error)
            finally:
                self._metrics.count(model, api, "grpc", code, time.perf_counter() - start)
            return await context.abort(_STATUS_CODES[code], message)

        return grpc.unary_unary_rpc_method_handler(handle)

    def _find(self, spec: Any) -> Servable:
        return self._repository.find(*choice_in(spec))

    async def _answer(self, task: inference.Task) -> Any:
        return task.finish(await self._scheduler.run(task.function, task.feeds))

    async def _predict(self, request: Any) -> Any:
        servable = self._find(request.model_spec)
        return await self._answer(inference.predict(servable, request, self._max_bytes))

    async def _infer(
        self, method: str, servable: Servable, spec: Any, input: Any
    ) -> tuple[Any, Any]:
        """The ModelSpec of what answered, and its result."""
        function = servable.function(spec.signature_name)
        task = inference.METHODS[method](function, inference.examples_in(input, self._max_bytes))
        return servable.spec(spec.signature_name), _result(method, await self._answer(task))

    async def _classify(self, request: Any) -> Any:
        asked = request.model_spec
        spec, result = await self._infer("classify", self._find(asked), asked, request.input)
        return messages.ClassificationResponse(model_spec=spec, result=result)

    async def _regress(self, request: Any) -> Any:
        asked = request.model_spec
        spec, result = await self._infer("regress", self._find(asked), asked, request.input)
        return messages.RegressionResponse(model_spec=spec, result=result)

    async def _multi_inference(self, request: Any) -> Any:
        """One version answers all the tasks."""
        if len({choice_in(task.model_spec) for task in request.tasks}) != 1:
            raise ValueError("the request must have tasks, all for one version of one model")
        servable, response = (
            self._find(request.tasks[0].model_spec),
            messages.MultiInferenceResponse(),
        )
        functions = [servable.function(task.model_spec.signature_name) for task in request.tasks]
        if len(set(functions)) < len(functions):
            raise ValueError("each task must have a signature of its own")
        for task in request.tasks:
            method = inference.method_of(task)
            spec, result = await self._infer(method, servable, task.model_spec, request.input)
            field = "regression_result" if method == "regress" else "classification_result"
            response.results.add(model_spec=spec, **{field: result})
        return response

    async def _metadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise ValueError('metadata_field must be "signature_def"')
        servable = self._find(request.model_spec)
        packed = {
            "type_url": "type.googleapis.com/tensorflow.serving.SignatureDefMap",
            "value": servable.signatures.SerializeToString(),
        }
        return messages.GetModelMetadataResponse(
            model_spec=servable.spec(), metadata={"signature_def": packed}
        )

    async def _status(self, request: Any) -> Any:
        return self._repository.status(*choice_in(request.model_spec))

    async def _reload_config(self, request: Any) -> Any:
        await asyncio.shield(self._configure(request.config))
        return messages.ReloadConfigResponse(status={})
