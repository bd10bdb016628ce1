"""Making SignatureDefs, and checking them against the methods of TensorFlow Serving."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphc.formats.saved_models import SignatureDef
from graphc.graph import dtypes
from graphc.graph.tensor import Tensor
from graphc.tf.saved_model import signature_constants as names
from graphc.tf.saved_model.utils import build_tensor_info

# The methods that take serialized Examples, each with the outputs that it may have.
_OUTPUTS = {
    names.CLASSIFY_METHOD_NAME: {
        names.CLASSIFY_OUTPUT_CLASSES: dtypes.string,
        names.CLASSIFY_OUTPUT_SCORES: dtypes.float32,
    },
    names.REGRESS_METHOD_NAME: {names.REGRESS_OUTPUTS: dtypes.float32},
}


def build_signature_def(
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    method_name: str | None = None,
) -> Any:
    return SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def _of_tensors(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method_name: str) -> Any:
    infos = ({key: build_tensor_info(x) for key, x in side.items()} for side in (inputs, outputs))
    return build_signature_def(next(infos), next(infos), method_name)


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    if not inputs or not outputs:
        raise ValueError("A prediction's inputs and outputs cannot be None or empty.")
    return _of_tensors(inputs, outputs, names.PREDICT_METHOD_NAME)


def _of_examples(method_name: str, examples: Any, *results: Any) -> Any:
    if not isinstance(examples, Tensor) or examples.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"The examples must be a string Tensor, not {examples!r}.")
    wanted = _OUTPUTS[method_name]
    outputs = {key: x for key, x in zip(wanted, results, strict=True) if x is not None}
    if not outputs:
        raise ValueError(f"The signature needs a Tensor for its {' or '.join(wanted)}, not None.")
    for key, x in outputs.items():
        if x.dtype.base_dtype is not wanted[key]:
            raise ValueError(f"The {key} must be a {wanted[key].name} Tensor, not {x!r}.")
    return _of_tensors({names.CLASSIFY_INPUTS: examples}, outputs, method_name)


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Any:
    return _of_examples(names.CLASSIFY_METHOD_NAME, examples, classes, scores)


def regression_signature_def(examples: Any, predictions: Any) -> Any:
    return _of_examples(names.REGRESS_METHOD_NAME, examples, predictions)


def is_valid_signature(signature_def: Any) -> bool:
    if signature_def is None or not signature_def.inputs or not signature_def.outputs:
        return False
    if (wanted := _OUTPUTS.get(signature_def.method_name)) is None:
        return bool(signature_def.method_name == names.PREDICT_METHOD_NAME)
    inputs, outputs = (
        {(key, dtypes.BY_KEY.get(info.dtype)) for key, info in side.items()}
        for side in (signature_def.inputs, signature_def.outputs)
    )
    return inputs == {(names.CLASSIFY_INPUTS, dtypes.string)} and outputs <= wanted.items()
