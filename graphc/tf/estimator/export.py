"""`tf.estimator.export`: what a served model receives, and what it answers."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping
from typing import Any

from graphc.graph import dtypes
from graphc.tf import basic, saved_model
from graphc.tf.input.parsing import parse_example

DEFAULT_SIGNATURE = saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


def _named(tensors: Any, default: str) -> dict[str, Any]:
    named = dict(tensors) if isinstance(tensors, Mapping) else {default: tensors}
    for name, x in named.items():
        if not basic.is_tensor(x):
            raise ValueError(f"{default} {name!r} must be a tensor, not {x!r}")
    return named


class ServingInputReceiver:
    """`features` go to the model function, and are computed from the fed `receiver_tensors`."""

    def __init__(
        self, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> None:
        self.features: Any = _named(features, "feature")
        self.receiver_tensors = _named(receiver_tensors, "input")
        self.receiver_tensors_alternatives = receiver_tensors_alternatives and {
            name: _named(x, "input") for name, x in receiver_tensors_alternatives.items()
        }


class TensorServingInputReceiver(ServingInputReceiver):
    """For a model function that takes one tensor, not a dict."""

    def __init__(
        self, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> None:
        super().__init__({"feature": features}, receiver_tensors, receiver_tensors_alternatives)
        self.features = features


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    def receiver() -> ServingInputReceiver:
        examples = basic.placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(parse_example(examples, feature_spec), {"examples": examples})

    return receiver


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    def receiver() -> ServingInputReceiver:
        fed = {
            name: basic.placeholder(x.dtype, [default_batch_size, *x.shape[1:]], x.op.name)
            for name, x in features.items()
        }
        return ServingInputReceiver(fed, fed)

    return receiver


class ExportOutput(abc.ABC):
    @abc.abstractmethod
    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        """Raises ValueError if this kind of signature cannot have these inputs."""


def _examples(receiver_tensors: Mapping[str, Any]) -> Any:
    if [x.dtype for x in receiver_tensors.values()] != [dtypes.string]:
        raise ValueError(f"the input must be one tensor of strings, not {receiver_tensors}")
    return next(iter(receiver_tensors.values()))


def _check_floats(what: str, x: Any) -> None:
    if not (basic.is_tensor(x) and x.dtype.is_floating):
        raise ValueError(f"{what} must be a tensor of floats, not {x!r}")


class ClassificationOutput(ExportOutput):
    def __init__(self, scores: Any = None, classes: Any = None) -> None:
        if scores is not None or classes is None:
            _check_floats("Classification scores", scores)
        if classes is not None and getattr(classes, "dtype", None) != dtypes.string:
            raise ValueError(f"Classification classes must be a tensor of strings, not {classes!r}")
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        examples = _examples(receiver_tensors)
        return saved_model.classification_signature_def(examples, self.classes, self.scores)


class RegressionOutput(ExportOutput):
    def __init__(self, value: Any) -> None:
        _check_floats("A regression's output", value)
        self.value = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return saved_model.regression_signature_def(_examples(receiver_tensors), self.value)


class PredictOutput(ExportOutput):
    def __init__(self, outputs: Any) -> None:
        self.outputs = _named(outputs, "output")

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return saved_model.predict_signature_def(receiver_tensors, self.outputs)


def completed_outputs(outputs: Any, predictions: Any) -> dict[str, ExportOutput]:
    """A model's export outputs, one of which is the default."""
    if outputs is None:
        return {DEFAULT_SIGNATURE: PredictOutput(predictions)}
    if not isinstance(outputs, Mapping) or not all(
        isinstance(x, ExportOutput) for x in outputs.values()
    ):
        raise TypeError(f"export_outputs must be a dict of ExportOutputs, given: {outputs!r}")
    if len(outputs) > 1 and DEFAULT_SIGNATURE not in outputs:
        raise ValueError(f"One of several export_outputs must be named {DEFAULT_SIGNATURE!r}.")
    return dict(zip([DEFAULT_SIGNATURE], outputs.values(), strict=False)) | dict(outputs)
