"""Predict, classify and regress: from a request's message to a run, and on to its answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.formats.protos import DataType
from graphc.formats.records import read_records
from graphc.formats.saved_models import EXTRA_ASSETS_DIRECTORY
from graphc.formats.tensor_fields import list_values
from graphc.graph import errors
from graphc.graph.feeds import cast
from graphc.models.tensors import to_array
from graphc.serving.failures import failure
from graphc.serving.functions import Feeds, Function, Outputs
from graphc.serving.messages import messages
from graphc.serving.servable import Servable

_MAX_WARM_UP_REQUESTS = 1000


class Task(NamedTuple):
    function: Function
    feeds: Feeds
    # Makes the answer from the run's outputs.
    finish: Callable[[Outputs], Any]


def _array_of(key: str, tensor: Any, function: Function, max_bytes: int) -> ir.Array:
    if key not in function.inputs:
        raise ValueError(f"the signature has no input {key!r}, but {sorted(function.inputs)}")
    if tensor.dtype != (dtype := function.inputs[key].dtype.base_dtype).as_datatype_enum:
        raise ValueError(f"{key} must be {dtype.name}, not {DataType.Name(tensor.dtype)}")
    # A short message can stand for a large tensor, by repeating its last value.
    count, strings = math.prod(dim.size or 1 for dim in tensor.tensor_shape.dim), tensor.string_val
    repeated = (count - len(strings)) * len(strings[-1]) if strings else 0
    if count * dtype.numpy.itemsize + repeated > max_bytes:
        raise failure(errors.RESOURCE_EXHAUSTED, f"{key} is larger than {max_bytes} bytes")
    return np.require(to_array(tensor), requirements=["C", "A"])


def predict(servable: Servable, request: Any, max_bytes: int) -> Task:
    signature = request.model_spec.signature_name
    function = servable.function(signature, errors.FAILED_PRECONDITION)
    feeds = function.feeds_from(
        {key: _array_of(key, x, function, max_bytes) for key, x in request.inputs.items()}
    )
    keys = list(request.output_filter or function.outputs)

    def finish(outputs: Outputs) -> Any:
        response = messages.PredictResponse(model_spec=servable.spec(signature))
        for key in keys:
            dtype, tensor = function.outputs[key].dtype.base_dtype, response.outputs[key]
            array = np.asarray(outputs[key], dtype.numpy)
            tensor.dtype = dtype.as_datatype_enum
            tensor.tensor_shape.SetInParent()
            for size in array.shape:
                tensor.tensor_shape.dim.add(size=size)
            # Clients read `float_val` and its kin, so `tensor_content` will not do.
            list_values(tensor, array)
        return response

    return Task(function.narrowed(keys), feeds, finish)


def examples_in(input: Any, max_bytes: int) -> list[bytes]:
    kind = input.WhichOneof("kind")
    listed = getattr(input, kind or "example_list")
    return with_context(listed.context, listed.examples, max_bytes)


def with_context(context: bytes, examples: Sequence[bytes], max_bytes: int) -> list[bytes]:
    """Serialised messages merge when they are joined."""
    if not examples:
        raise ValueError("the request has no examples")
    if len(context) * len(examples) > max_bytes:
        message = f"with their context, the examples are larger than {max_bytes} bytes"
        raise failure(errors.RESOURCE_EXHAUSTED, message)
    return [context + example for example in examples]


def _feed_examples(function: Function, examples: Sequence[bytes], *outputs: str) -> Feeds:
    if [(key, x.dtype.numpy) for key, x in function.inputs.items()] != [("inputs", ir.STRING)]:
        raise ValueError('to take examples, a signature must have one input, the strings "inputs"')
    if not function.outputs.keys() & outputs:
        raise ValueError(f"the signature has no output named {' or '.join(outputs)}")
    return function.feeds_from({"inputs": cast(examples, ir.STRING)})


def _table(outputs: Outputs, key: str, dtype: ir.DType, rows: int) -> ir.Array:
    array = np.asarray(outputs[key])
    if array.dtype != dtype or array.ndim != 2 or len(array) != rows:
        wanted = ir.TensorType(dtype, (rows, ir.Symbol("k")))
        raise ValueError(f"{key} must be {wanted}, but is {array.dtype}{list(array.shape)}")
    return array


def classify(function: Function, examples: Sequence[bytes]) -> Task:
    """The answer has each example's pairs of a label and a score."""

    def finish(outputs: Outputs) -> list[list[tuple[str, Any]]]:
        tables = {
            key: _table(outputs, key, dtype, len(examples))
            for key, dtype in (("classes", ir.STRING), ("scores", ir.F32))
            if key in outputs
        }
        shape = next(iter(tables.values())).shape
        labels = tables.get("classes", np.full(shape, b"", object))
        scores = tables.get("scores", np.zeros(shape, ir.F32))
        if labels.shape != scores.shape:
            raise ValueError(f"there are {labels.shape[1]} classes, but {scores.shape[1]} scores")
        return [
            [(label.decode(), score) for label, score in zip(*row, strict=True)]
            for row in zip(labels, scores, strict=True)
        ]

    return Task(function, _feed_examples(function, examples, "classes", "scores"), finish)


def regress(function: Function, examples: Sequence[bytes]) -> Task:
    """The answer is a vector, with a value for each example."""

    def finish(outputs: Outputs) -> ir.Array:
        array, count = np.asarray(outputs["outputs"]), len(examples)
        if array.dtype != ir.F32 or array.shape not in ((count,), (count, 1)):
            raise ValueError(
                f"outputs must be float32[{count}] or [{count}, 1], "
                f"but is {array.dtype}{list(array.shape)}"
            )
        return array.ravel()

    return Task(function, _feed_examples(function, examples, "outputs"), finish)


METHODS = {"classify": classify, "regress": regress}


def method_of(task: Any) -> str:
    """For an InferenceTask, a key of `METHODS`."""
    for method in METHODS:
        if task.method_name == f"tensorflow/serving/{method}":
            return method
    raise NotImplementedError(f"the method {task.method_name!r} is neither classify nor regress")


def _logged_tasks(servable: Servable, log: Any, max_bytes: int) -> Iterator[Task]:
    if (kind := log.WhichOneof("log_type")) is None:
        raise NotImplementedError("a warm-up request is not to predict, classify or regress")
    method, request = kind.removesuffix("_log"), getattr(log, kind).request
    if method == "predict":
        yield predict(servable, request, max_bytes)
        return
    for part in [request] if method in METHODS else request.tasks:
        function = servable.function(part.model_spec.signature_name)
        make = METHODS.get(method) or METHODS[method_of(part)]
        yield make(function, examples_in(request.input, max_bytes))


def warm_up(servable: Servable, folder: Path, max_bytes: int) -> None:
    """Answer the requests that were saved with the model, if any were."""
    path = folder / EXTRA_ASSETS_DIRECTORY / "tf_serving_warmup_requests"
    for count, record in enumerate(read_records(path) if path.is_file() else ()):
        if count == _MAX_WARM_UP_REQUESTS:
            raise ValueError(f"{path} has more than {count} requests")
        for task in _logged_tasks(servable, messages.PredictionLog.FromString(record), max_bytes):
            task.finish(task.function.run(task.feeds))
