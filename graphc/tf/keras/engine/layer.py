"""`tf.keras.layers.Layer`: a callable that makes its weights when it first sees its inputs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from graphc.graph import dtypes, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import Graph, graph_of, name_scope
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.tensor import Tensor, any_symbolic
from graphc.graph.variable import Variable, VariableSynchronization
from graphc.tf import arrays, basic, math, variables
from graphc.tf.keras import constraints, initializers, regularizers
from graphc.tf.keras.backend import sessions, settings
from graphc.tf.keras.engine.input_spec import check_inputs
from graphc.tf.keras.engine.nodes import Connected, Node, mask_of
from graphc.tf.keras.engine.tracking import Effect, Tracking, is_immediate
from graphc.tf.variables.named import initial_value
from graphc.tf.variables.partitioned import parts_of


class _Call(threading.local):
    """The innermost call of a layer that this thread is in."""

    is_open = False
    training: Any = None

    @contextlib.contextmanager
    def opened(self, training: Any) -> Iterator[None]:
        outer = self.is_open, self.training
        self.is_open, self.training = True, training
        try:
            yield
        finally:
            self.is_open, self.training = outer


_call = _Call()


@contextlib.contextmanager
def training_as(training: Any) -> Iterator[None]:
    """For the layers that a `call` uses, since a program may call that directly."""
    outer = _call.training
    _call.training = outer if training is None else training
    try:
        yield
    finally:
        _call.training = outer


def is_in_call() -> bool:
    return _call.is_open


def to_snake_case(name: str) -> str:
    """`Conv2DTranspose` gives `conv2d_transpose`, and `PReLU` gives `p_re_lu`."""
    words = re.sub(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return f"private{words}" if words.startswith("_") else words


def map_shapes(function: Callable[[TensorShape], Any], shapes: Any) -> Any:
    """Over a nest of shapes, in which a list or tuple of sizes is one shape."""
    is_nest = structure.is_nested(shapes) and not all(
        isinstance(x, int | np.integer | Dimension | None) for x in structure.children(shapes)
    )
    if not is_nest:
        return function(TensorShape(shapes))
    return structure.rebuild(shapes, [map_shapes(function, x) for x in structure.children(shapes)])


def _as_tensor(x: Any) -> Any:
    return convert_to_tensor(x) if isinstance(x, np.ndarray | float | int) else x


def _shape_of(x: Any) -> Any:
    return x.get_shape() if hasattr(x, "get_shape") else None


class Layer(Tracking, Connected):
    """A subclass makes its weights in `build` and computes in `call`."""

    supports_masking = False
    input_spec: Any = None

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        dynamic: bool = False,
        *,
        input_shape: Any = None,
        batch_input_shape: Any = None,
        batch_size: int | None = None,
        input_dim: int | None = None,
        weights: Any = None,
        activity_regularizer: Any = None,
        autocast: bool = False,
    ) -> None:
        if dynamic or autocast:
            raise NotImplementedError("graphc has no layers with dynamic=True or autocast=True")
        Tracking.__init__(self, trainable)
        Connected.__init__(self)
        self._name = self._choose_name(name)
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self._initial_weights = weights
        self.built = self.dynamic = False
        self.activity_regularizer = regularizers.get(activity_regularizer)
        if input_shape is None and input_dim is not None:
            input_shape = (input_dim,)
        if batch_input_shape is not None:
            self._batch_input_shape = tuple(batch_input_shape)
        elif input_shape is not None:
            self._batch_input_shape = (batch_size, *input_shape)

    def _choose_name(self, name: Any) -> str:
        if name:
            return name
        kind = to_snake_case(type(self).__name__)
        earlier = settings.get_uid(kind) - 1
        return f"{kind}_{earlier}" if earlier else kind

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._name

    @property
    def dtype(self) -> Any:
        """The name of its weights' type. Unless given, it is that of the first input."""
        return self._dtype

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def add_weight(
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        **options: Any,
    ) -> Any:
        """`options` are those of `tf.get_variable`."""
        if trainable is None:
            trainable = options.get("synchronization") is not VariableSynchronization.ON_READ
        weight = self._make_weight(
            name,
            shape=() if shape is None else shape,
            dtype=dtypes.as_dtype(dtype or self.dtype or settings.floatx()).base_dtype,
            initializer=initializers.get(initializer),
            regularizer=regularizers.get(regularizer),
            trainable=trainable and self.trainable,
            constraint=constraints.get(constraint),
            **options,
        )
        for part in parts_of(weight):
            (self._trainable_weights if trainable else self._non_trainable_weights).append(part)
            if isinstance(part, Variable):  # A custom getter may give a tensor.
                sessions.track_variable(part)
        return weight

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.add_weight(*args, **kwargs)

    def _make_weight(
        self, name: Any, shape: Any, dtype: Any, initializer: Any, regularizer: Any, **options: Any
    ) -> Any:
        if options.pop("partitioner", None):
            raise ValueError(f"Keras layer {self.name} cannot partition a weight: use tf.layers")
        first = initial_value(name, TensorShape(shape), dtype, initializer)
        weight = Variable(first, name=name, dtype=dtype, **{"use_resource": True, **options})
        if regularizer is not None:
            self.add_loss(functools.partial(self._penalty, regularizer, weight))
        return weight

    @staticmethod
    def _penalty(regularizer: Callable[[Any], Any], weight: Any) -> Any:
        with name_scope(f"{weight.op.name}/Regularizer/", values=[weight]):
            return regularizer(weight)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        super().add_loss(losses, True if _call.is_open else inputs)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Each is an op, a callable that makes one, or a pair of a variable and its new value."""
        if is_immediate() and not (self.trainable or self.stateful):
            return
        for update in updates if isinstance(updates, list | tuple) else [updates]:
            update = update() if callable(update) else update
            update = variables.assign(*update) if isinstance(update, tuple) else update
            if not is_immediate():
                self._updates.append(Effect(update, _call.is_open or inputs is not None))

    def add_metric(self, value: Any, aggregation: Any = None, name: Any = None) -> None:
        """`value` is the result of a metric, or a tensor to average under `name`."""
        from graphc.tf.keras.metrics import Mean

        if not hasattr(value, "_metric_obj"):
            if aggregation != "mean" or name is None:
                raise ValueError(
                    'add_metric needs a name and aggregation="mean" for a plain tensor.'
                )
            known = (x.value._metric_obj for x in self._metrics)
            value = (next((x for x in known if x.name == name), None) or Mean(name))(value)
        if not (is_immediate() and value._metric_obj in self.metrics):
            self._metrics.append(Effect(value, True))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask if self.supports_masking else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Found by calling a copy of the layer in a graph of its own."""
        with Graph().as_default():
            dtype = self.dtype or settings.floatx()
            inputs = map_shapes(lambda shape: basic.placeholder(dtype, shape), input_shape)
            return structure.map_structure(_shape_of, self._blank_copy()(inputs))

    def _blank_copy(self) -> Layer:
        if type(self).get_config is Layer.get_config:
            raise NotImplementedError(f"Layer {self.name} defines no compute_output_shape")
        return self.from_config(self.get_config())

    @functools.cached_property
    def _call_parameters(self) -> list[str]:
        """The names that `call` takes after the inputs."""
        parameters = list(inspect.signature(self.call).parameters.values())[1:]
        return [x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]

    @functools.cached_property
    def _call_takes_any_keyword(self) -> bool:
        return any(
            x.kind is x.VAR_KEYWORD for x in inspect.signature(self.call).parameters.values()
        )

    def _op_scope(self) -> str:
        return self.name

    def _build_for(self, inputs: Any) -> None:
        first = next(iter(structure.flatten(inputs)), None)
        if self._dtype is None and isinstance(dtype := getattr(first, "dtype", None), dtypes.DType):
            self._dtype = dtype.base_dtype.name
        check_inputs(self.input_spec, inputs, self.name)
        self.build(structure.map_structure(_shape_of, inputs))
        self.built = True

    def _track_plain_variables(self) -> None:
        """Those that an attribute holds, but that `add_weight` did not make."""
        added = {*self._trainable_weights, *self._non_trainable_weights}
        for variable in self._attributes_of(Variable):
            if variable not in added:
                sessions.track_variable(variable)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        leaves = structure.flatten(inputs)
        graph = graph_of(leaves)
        if graph.is_eager and any_symbolic(getattr(x, "values", x) for x in leaves):
            with graph.symbolically():  # A functional model is a graph under eager execution too.
                return self._called(inputs, args, kwargs, False)
        return self._called(inputs, args, kwargs, graph.is_eager)

    def _called(self, inputs: Any, args: Any, kwargs: dict[str, Any], is_eager: bool) -> Any:
        if not _call.is_open:
            self._forget_latest_losses()
        given = {**dict(zip(self._call_parameters, args, strict=False)), **kwargs}
        with name_scope(self._op_scope(), values=structure.flatten(inputs)):
            inputs = structure.map_structure(_as_tensor, inputs)
            mask = given.get("mask")
            if mask is None and any(mask_of(x) is not None for x in structure.flatten(inputs)):
                mask = structure.map_structure(mask_of, inputs)
            training = _call.training if given.get("training") is None else given["training"]
            positional = self._call_parameters[: len(args)]
            for key, value in {"mask": mask, "training": training}.items():
                is_taken = self._call_takes_any_keyword or key in self._call_parameters
                if value is not None and is_taken and key not in positional:
                    kwargs[key] = value
            if not self.built:
                self._build_for(inputs)
                self._track_plain_variables()
            check_inputs(self.input_spec, inputs, self.name)
            with _call.opened(training):
                outputs = self.call(inputs, *args, **kwargs)
            outputs = self._finish(inputs, outputs, mask)
        if not is_eager:
            Node(self, inputs, outputs, given)
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def _finish(self, inputs: Any, outputs: Any, mask: Any) -> Any:
        """Give the outputs their masks and their penalty."""
        if outputs is None:
            raise ValueError(f"The `call` of layer {self.name} must return tensors, not None.")
        # A tensor has one history and one mask, so an input that is handed on is copied.
        taken = {id(x) for x in structure.flatten(inputs) if isinstance(x, Tensor)}
        made = structure.flatten(outputs)
        results = [basic.identity(x) if id(x) in taken else x for x in made]
        outputs = structure.pack_sequence_as(outputs, results)
        masks = [None if id(x) in taken else mask_of(x) for x in made]
        if any(x is None for x in masks):
            computed = self.compute_mask(inputs, mask)
            masks = masks if computed is None else structure.flatten(computed)
        for x, own_mask in zip(results, masks, strict=False):
            if own_mask is not None and isinstance(x, Tensor):
                vars(x)["_keras_mask"] = own_mask
        for x in results if self.activity_regularizer else ():
            with name_scope("ActivityRegularizer"):
                penalty = convert_to_tensor(self.activity_regularizer(x))
                self.add_loss(penalty / math.cast(arrays.shape(x)[0], penalty.dtype), inputs)
        return outputs

    def get_config(self) -> dict[str, Any]:
        config = {"name": self.name, "trainable": self.trainable, "dtype": self.dtype}
        if hasattr(self, "_batch_input_shape"):
            config["batch_input_shape"] = self._batch_input_shape
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
