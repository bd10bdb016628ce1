"""`Lambda`: a function as a layer."""

from __future__ import annotations

import base64
import inspect
import marshal
from typing import Any, Self

from graphc.graph import structure
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph
from graphc.graph.shapes import TensorShape
from graphc.tf.keras.backend.sessions import track_variable
from graphc.tf.keras.engine.layer import Layer, map_shapes
from graphc.tf.keras.engine.options import REQUIRED, StandardLayer
from graphc.tf.keras.serialization import get_custom_objects, to_json


def _is_nameless(function: Any) -> bool:
    return getattr(function, "__name__", None) == "<lambda>"


def to_json_with_code(value: Any) -> Any:
    """A lambda is written as Keras writes it, so that Keras can load it."""
    if not _is_nameless(value):
        return to_json(value)
    code = base64.encodebytes(marshal.dumps(value.__code__)).decode()
    return code, value.__defaults__, [x.cell_contents for x in value.__closure__ or ()] or None


class Lambda(StandardLayer):
    """Its config holds the function itself. Code that a file holds is never run."""

    _options = {"function": REQUIRED, "output_shape": None, "mask": None, "arguments": None}
    # The option hides the property of the same name, so it is kept under another.
    output_shape = property(
        Layer.get_output_shape_at, lambda self, x: setattr(self, "_declared", x)
    )

    def _check_options(self) -> None:
        self.arguments: dict[str, Any] = self.arguments or {}
        self.supports_masking = self.mask is not None

    def call(self, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        try:
            taken = set(inspect.signature(self.function).parameters)
        except ValueError:  # Some built-in functions have no signature.
            taken = set()
        context = {
            key: x for key, x in {"mask": mask, "training": training}.items() if key in taken
        }
        graph = get_default_graph()
        count = len(graph.get_collection_ref(GraphKeys.GLOBAL_VARIABLES))
        outputs = self.function(inputs, **{**self.arguments, **context})
        for made in graph.get_collection_ref(GraphKeys.GLOBAL_VARIABLES)[count:]:
            (self._trainable_weights if made.trainable else self._non_trainable_weights).append(
                made
            )
            track_variable(made)
        return outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self._declared is None:
            return super().compute_output_shape(input_shape)
        if callable(self._declared):
            return map_shapes(
                TensorShape, self._declared(map_shapes(lambda x: x.sizes, input_shape))
            )
        batch = structure.flatten(map_shapes(TensorShape, input_shape))[0][:1]
        return map_shapes(batch.concatenate, self._declared)

    def _blank_copy(self) -> Layer:
        return Lambda(self.function, arguments=self.arguments)

    def get_config(self) -> dict[str, Any]:
        functions = {key: getattr(self, key) for key in ("function", "mask", "arguments")}
        config = {**Layer.get_config(self), **functions, "output_shape": self._declared}
        for key in ("function", "output_shape", "mask"):
            if callable(config[key]):
                config[f"{key}_type"] = "lambda" if _is_nameless(config[key]) else "function"
        return {"output_shape_type": "raw", "mask_type": "raw", **config}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        """A function that a file names comes from `custom_objects`, and so does one that it holds
        as code, under the layer's name."""
        config, known = dict(config), {**get_custom_objects(), **(custom_objects or {})}
        for key in ("function", "output_shape", "mask"):
            config.pop("module" if key == "function" else f"{key}_module", None)
            kind = config.pop(f"{key}_type", "raw")
            if callable(config.get(key)):
                continue
            if kind == "lambda" and key == "output_shape":
                config[key] = None  # The shape follows from the function.
            elif kind != "raw":
                name = config[key] if kind == "function" else config.get("name")
                if name not in known or (kind, key) == ("lambda", "mask"):
                    raise ValueError(
                        f"The {key} of Lambda layer {config.get('name')} is code, which graphc does "
                        f"not load. Pass a function as custom_objects[{name!r}]."
                    )
                config[key] = known[name]
        return cls(**config)
