"""graphc behind the interface of `onnx.backend`. This module itself can stand for the class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from graphc.graph import dtypes
from graphc.graph.graph import Graph
from graphc.graph.registry import OPS
from graphc.graph.session import Session
from graphc.graph.shapes import unknown_shape
from graphc.graph.tensor import Tensor
from graphc.models.onnx import importer, tensors
from graphc.models.onnx.nodes import Item, Narrow
from graphc.models.onnx.sequences import Growing, Listed


def _stand_in(declared: onnx.TypeProto, value: Any) -> Item:
    """Placeholders for a sequence of this length, or for an optional that is this full."""
    if declared.HasField("optional_type"):
        return None if value is None else _stand_in(declared.optional_type.elem_type, value)
    if declared.HasField("sequence_type"):
        element = declared.sequence_type.elem_type
        dtype = tensors.dtype_of(element.tensor_type.elem_type)
        return Listed(dtype, [_stand_in(element, x) for x in value])
    if not declared.HasField("tensor_type"):
        raise NotImplementedError(f"inputs of {declared.WhichOneof('value')} are not supported")
    dtype = tensors.dtype_of(declared.tensor_type.elem_type)
    return OPS["Placeholder"](dtype=dtype, shape=unknown_shape(np.ndim(value)))


def _ranks(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_ranks, value))
    return None if value is None else np.ndim(value)


def _fetch(name: str, item: Item) -> Any:
    if isinstance(item, Growing):
        raise NotImplementedError(
            f"the output {name!r} is a sequence of run-time length, which is not supported"
        )
    if isinstance(item, Narrow):
        return item.tensor
    return item.tensors if isinstance(item, Listed) else () if item is None else item


def _result(value: Any, item: Item = None) -> Any:
    if isinstance(item, Narrow):
        return np.asarray(value).astype(item.dtype)
    if isinstance(value, list | tuple):
        return list(map(_result, value)) if isinstance(value, list) else None
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    return np.array([text.decode() for text in array.flat], object).reshape(array.shape)


class _Instance:
    """The model, built for one form of those inputs that are not tensors."""

    def __init__(self, model: onnx.ModelProto, special: Mapping[str, Any]) -> None:
        with Graph().as_default() as graph:
            inputs = [x for x in model.graph.input if x.name in special]
            stand_ins = {x.name: _stand_in(x.type, special[x.name]) for x in inputs}
            imported = importer.import_model(model, None, stand_ins)
        self._inputs = imported.inputs | stand_ins
        self._outputs = [imported.outputs[x.name] for x in model.graph.output]
        self._fetches = [_fetch(x.name, imported.outputs[x.name]) for x in model.graph.output]
        self._session = Session(graph=graph)

    def run(self, values: Mapping[str, Any]) -> list[Any]:
        feeds = {}
        for name, item in self._inputs.items():
            if isinstance(item, Tensor):
                feeds[item] = values[name]
            elif isinstance(item, Narrow):
                feeds[item.tensor] = np.asarray(values[name]).astype(item.tensor.dtype.numpy)
            elif item is not None:
                feeds.update(zip(item.tensors, values[name], strict=True))
        return list(map(_result, self._session.run(self._fetches, feeds), self._outputs))


class BackendRep(base.BackendRep):
    def __init__(self, model: onnx.ModelProto) -> None:
        importer.check_supported(model)
        self._model = model
        weights = importer.weight_names(model.graph)
        self._declared = {x.name: x.type.HasField("tensor_type") for x in model.graph.input}
        self._required = [name for name in self._declared if name not in weights]
        self._outputs = base.namedtupledict("Outputs", [x.name for x in model.graph.output])
        self._instances: dict[Any, _Instance] = {}
        if all(self._declared.values()):
            self._instances[()] = _Instance(model, {})

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` are in the model's order, or by name. An input that has a default may be named."""
        values = self._by_name(inputs)
        special = {
            name: values[name]
            for name, is_tensor in self._declared.items()
            if name in values and not (is_tensor and name in self._required)
        }
        form = tuple((name, _ranks(value)) for name, value in special.items())
        if form not in self._instances:
            self._instances[form] = _Instance(self._model, special)
        return self._outputs(*self._instances[form].run(values))

    def _by_name(self, inputs: Any) -> Mapping[str, Any]:
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) != len(self._required):
                raise ValueError(f"the model takes {self._required}, but got {len(listed)} inputs")
            return dict(zip(self._required, listed, strict=True))
        if not set(self._required) <= inputs.keys() <= self._declared.keys():
            raise ValueError(f"the model takes {self._required}, but got {list(inputs)}")
        return inputs


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device)
        except NotImplementedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise NotImplementedError(f"the device {device} is not supported")
        return BackendRep(model)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(
                name, tensors.number_of(dtypes.as_dtype(x.dtype)), x.shape
            )
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
