"""The variables that `get_variable` has made, by name, and the rules for sharing them."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_graph, init_scope, name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.variable import Variable
from graphc.tf.variables.partitioned import PartitionedVariable, part_of, parts_of, slices_of
from graphc.tf.variables.per_graph import kept_by_graph


class ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = ReuseMode.AUTO_REUSE


class _Variables(dict[str, Any]):
    pass


def _default_initializer(name: str, dtype: dtypes.DType) -> Any:
    if dtype.is_complex:
        raise ValueError(f"An initializer for variable {name} of {dtype!r} is required")
    from graphc.tf import initializers  # It is built on this package.

    return initializers.GlorotUniform if dtype.is_floating else initializers.Zeros


def initial_value(
    name: str, shape: TensorShape, dtype: Any, initializer: Any, part: Any = None
) -> Any:
    """A value, or a callable without arguments that makes one. `part` is a `SaveSliceInfo`."""
    if initializer is None:
        initializer = _default_initializer(name, dtype)
    if not callable(initializer):
        return initializer if part is None else part_of(initializer, part)
    initializer = initializer() if isinstance(initializer, type) else initializer
    parameters = inspect.signature(initializer).parameters
    if not parameters:
        return initializer if part is None else lambda: part_of(initializer(), part)
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}."
        )
    place = {"partition_info": part} if "partition_info" in parameters else {}
    return functools.partial(initializer, shape.as_list(), dtype=dtype, **place)


def _shared(variable: Any, name: str, shape: TensorShape, dtype: dtypes.DType) -> Any:
    pairs: dict[str, Any] = {
        "shape": (shape, variable.shape),
        "dtype": (dtype, variable.dtype.base_dtype),
    }
    for what, (wanted, found) in pairs.items():
        if not found.is_compatible_with(wanted):
            raise ValueError(
                f"Trying to share variable {name}, but specified {what} {wanted} "
                f"and found {what} {found}."
            )
    return variable


def find_or_create(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Callable[[Variable], Any] | None = None,
    reuse: bool | ReuseMode | None = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    **options: Any,
) -> Any:
    """The getter that custom getters wrap."""
    variables = kept_by_graph(_Variables)
    is_value = initializer is not None and not callable(initializer)
    if is_value and shape is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    shape, dtype = TensorShape(shape), dtypes.as_dtype(dtype).base_dtype
    # Under eager execution, a name is taken up again by a new variable unless sharing is asked for.
    if name in variables and (reuse or not get_default_graph().is_eager):
        if not reuse:
            file, line = parts_of(variables[name])[0].op.origin[1:3]
            raise ValueError(
                f"Variable {name} already exists, disallowed: it was made at {file}:{line}. "
                "To share it, give its scope reuse=True or reuse=tf.AUTO_REUSE."
            )
        return _shared(variables[name], name, shape, variables[name].dtype if is_value else dtype)
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "To create it, give its scope reuse=tf.AUTO_REUSE."
        )

    def create(name: str, shape: TensorShape, part: Any = None) -> Variable:
        first = initial_value(name, shape, dtype, initializer, part)
        variables[name] = variable = Variable(
            first,
            trainable,
            collections,
            validate_shape,
            name=name,
            use_resource=use_resource,
            **options,
        )
        variable._save_slice_info = part
        if regularizer:
            with init_scope(), name_scope(f"{name}/Regularizer/"):
                if (loss := regularizer(variable)) is not None:
                    variable.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
        return variable

    if partitioner and is_value:
        initializer = convert_to_tensor(initializer)
        shape = initializer.shape
    if not partitioner or shape.rank == 0:
        return create(name, shape)
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new partitioned variable ({name}) must be fully defined, not {shape}."
        )
    counts = partitioner(shape=shape, dtype=dtype)
    parts = [
        create(f"{name}/part_{number}", TensorShape(part.var_shape), part)
        for number, part in enumerate(slices_of(name, shape.as_list(), counts))
    ]
    variables[name] = PartitionedVariable(name, shape, parts, counts)
    return variables[name]
