"""What all of contrib's layers do round their own work."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.tf.collections import get_collection_ref
from graphc.tf.contrib.framework.scopes import add_arg_scope
from graphc.tf.contrib.framework.variables import model_collections
from graphc.tf.contrib.layers.utils import collect_named_outputs, get_variable_collections
from graphc.tf.keras.backend.settings import one_of
from graphc.tf.keras.engine.options import REQUIRED, bind, signature_of
from graphc.tf.variables import get_variable_scope, variable_scope
from graphc.tf.variables.partitioned import parts_of

OUTPUT = {"outputs_collections": None, "scope": None}
VARIABLES = {
    "reuse": None,
    "variables_collections": None,
    "outputs_collections": None,
    "trainable": True,
}
# The names that Keras's layers ask for, and those that contrib's checkpoints have.
_RENAMED = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}


def keras_format(data_format: str | None) -> str:
    one_of("data_format", data_format, None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW")
    return "channels_first" if (data_format or "").startswith("NC") else "channels_last"


def _model_getter(getter: Callable[..., Any], name: str, collections: Any, **options: Any) -> Any:
    scope, slash, own = name.rpartition("/")
    name = scope + slash + _RENAMED.get(own, own)
    return getter(name=name, collections=model_collections(collections), **options)


def collect_variables(given: Any, **variables: Any) -> None:
    """Put a layer's variables, by role, in the collections that its caller named."""
    for role, found in variables.items():
        for key in get_variable_collections(given.variables_collections, role) or ():
            collection = get_collection_ref(key)
            collection += [x for x in parts_of(found) if x is not None and x not in collection]


@contextlib.contextmanager
def _entered(given: Any, default: str, inputs: Any, names_ops_only: bool) -> Iterator[str]:
    """Yields the name that the layer's output is collected under."""
    if names_ops_only:
        with name_scope(given.scope, default, [inputs]) as prefix:
            yield prefix
        return
    reuse = getattr(given, "reuse", None)
    with variable_scope(
        given.scope, default, [inputs], custom_getter=_model_getter, reuse=reuse
    ) as scope:
        yield scope.name


def layer(
    name: str,
    default_scope: str,
    options: dict[str, Any],
    body: Callable[[Any, Any], Any],
    first: str = "inputs",
    names_ops_only: bool = False,
) -> Callable[..., Any]:
    """A function for `arg_scope` that takes the inputs and then `options`.

    In the layer's scope it calls `body(inputs, given)`, then the normaliser and the activation.
    """
    signature = signature_of({first: REQUIRED, **options})

    def function(*args: Any, **kwargs: Any) -> Any:
        arguments = options | bind(name, signature, args, kwargs)
        inputs, given = arguments.pop(first), types.SimpleNamespace(**arguments)
        with _entered(given, default_scope, inputs, names_ops_only) as alias:
            outputs = body(convert_to_tensor(inputs), given)
            if arguments.get("normalizer_fn") is not None:
                outputs = given.normalizer_fn(outputs, **given.normalizer_params or {})
            if arguments.get("activation_fn") is not None:
                outputs = given.activation_fn(outputs)
            return collect_named_outputs(arguments.get("outputs_collections"), alias, outputs)

    function.__name__ = function.__qualname__ = name
    vars(function)["__signature__"] = signature
    return add_arg_scope(function)


def in_this_scope(kind: Any, given: Any, *args: Any, **kwargs: Any) -> Any:
    """A layer of `tf.layers` whose variables and ops go in the current scope."""
    scope = get_variable_scope()
    return kind(*args, trainable=given.trainable, name=scope.name, _scope=scope, **kwargs)
