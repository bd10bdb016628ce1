"""The layers in which Keras, from TensorFlow 2.4 on, saves what was written between layers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor, first_tensor
from graphc.tf import arrays, basic, linalg, math, nn
from graphc.tf.keras.engine.layer import Layer

# A file chooses the function, so only those that compute and do nothing else can be named.
_NAMESPACES = {"math": math, "linalg": linalg}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        prefix + name: getattr(module, name)
        for module, prefix, names in [
            (math, "", "cast clip_by_value einsum tensordot"),
            (basic, "", "identity stop_gradient"),
            (
                arrays,
                "",
                "broadcast_to concat expand_dims fill one_hot ones ones_like range repeat",
            ),
            (arrays, "", "reshape reverse roll slice split stack tile unstack zeros zeros_like"),
            (arrays, "compat.v1.", "gather gather_nd pad shape size squeeze transpose"),
            (linalg, "compat.v1.", "norm"),
            (nn, "nn.", "bias_add elu leaky_relu log_softmax relu relu6 selu softmax softsign"),
            (nn, "nn.", "depth_to_space space_to_depth"),
        ]
        for name in names.split()
    },
    "__operators__.add": math.add,
    "__operators__.eq": lambda self, other: math.equal(self, other),
    "__operators__.ne": lambda self, other: math.not_equal(self, other),
    "__operators__.getitem": lambda x, slice_spec, var=None: x[_as_key(slice_spec)],
    "nn.silu": lambda features, beta=1.0: features * math.sigmoid(beta * features),
    "convert_to_tensor": convert_to_tensor,
    "math.l2_normalize": nn.l2_normalize,
    "math.softplus": nn.softplus,
    "where": arrays.where_v2,
}


def _as_key(spec: Any) -> Any:
    if isinstance(spec, dict):
        is_ellipsis = spec.get("class_name") == "__ellipsis__"
        return ... if is_ellipsis else slice(spec["start"], spec["stop"], spec["step"])
    return tuple(map(_as_key, spec)) if isinstance(spec, list | tuple) else spec


def _find(symbol: str) -> Callable[..., Any]:
    namespace, _, name = symbol.partition(".")
    if symbol in _FUNCTIONS:
        return _FUNCTIONS[symbol]
    found = getattr(_NAMESPACES.get(namespace), name, None)
    if not inspect.isfunction(found) or name.startswith("_") or name == "lazy":
        raise ValueError(
            f"A layer calls tf.{symbol}, which graphc does not load. Pass a function of the same "
            f"arguments as custom_objects[{symbol!r}]."
        )
    return found


class TFOpLambda(Layer):
    """Calls the function of this name. A call's keyword arguments are the function's."""

    _preserve_input_structure_in_config = True

    def __init__(self, function: str, custom_objects: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.symbol, self.function = (
            function,
            (custom_objects or {}).get(function) or _find(function),
        )

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> TFOpLambda:
        return cls(**config, custom_objects=custom_objects)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Plain numbers, as in `1 - x`, take the dtype of the tensors that they meet."""
        met = first_tensor(structure.flatten([inputs, kwargs]))
        convert = functools.partial(convert_to_tensor, preferred_dtype=getattr(met, "dtype", None))
        is_plain = first_tensor(inputs) is None
        inputs = convert(inputs) if is_plain else structure.map_structure(convert, inputs)
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs: Any, mask: Any = None, training: Any = None, **kwargs: Any) -> Any:
        kwargs.pop("name", None)
        return self.function(inputs, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "function": self.symbol}


class SlicingOpLambda(TFOpLambda):
    """`x[...]`. Its slices are kept as dicts."""
