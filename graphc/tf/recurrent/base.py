"""`RNNCell`, and the pieces that cells share."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn
from graphc.tf.keras.engine.tracking import Tracking
from graphc.tf.layers import Layer
from graphc.tf.recurrent.sequences import size_of, width_of, zeros_for
from graphc.tf.variables import get_variable, get_variable_scope, variable_scope


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The state mixes the types {self.c.dtype} and {self.h.dtype}.")
        return self.c.dtype


def assert_like_rnncell(cell_name: str, cell: Any) -> None:
    def has(name: str) -> bool:
        return hasattr(type(cell), name) or hasattr(cell, name)

    starts = has("zero_state") or has("get_initial_state")
    if not (callable(cell) and starts and has("state_size") and has("output_size")):
        raise TypeError(
            f"The argument {cell_name!r} ({cell!r}) is not an RNNCell: it must be callable, with "
            "state_size, output_size and zero_state."
        )


def linear(
    args: Any,
    output_size: Any,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Tensor:
    """Tensors side by side, times the current scope's `kernel`, plus its `bias`."""
    x = arrays.concat(structure.flatten(args), 1)
    shape = [width_of(x), output_size]
    product = math.matmul(x, get_variable("kernel", shape, x.dtype, kernel_initializer))
    if not bias:
        return product
    initializer = initializers.Zeros() if bias_initializer is None else bias_initializer
    return nn.bias_add(product, get_variable("bias", shape[1:], x.dtype, initializer))


class RNNCell(Layer):
    """One step of a recurrent network: `cell(inputs, state)` gives an output and the next state.

    A cell has a `state_size` and an `output_size`. Its `call` may use `get_variable`.
    """

    state_size: Any
    output_size: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Cells from before 1.2 call no constructor of ours, yet other cells must track them."""
        cell = super().__new__(cls)
        Tracking.__init__(cell, trainable=True)
        return cell

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        outer = get_variable_scope() if scope is None else scope
        with variable_scope(outer, custom_getter=self._adopt, auxiliary_name_scope=False) as own:
            return super().__call__(inputs, state, scope=None if scope is None else own, **kwargs)

    def _adopt(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Count a variable that was made or found during a call among this cell's weights."""
        variable = getter(*args, **kwargs)
        trainable = getattr(variable, "trainable", False)
        weights = self._trainable_weights if trainable else self._non_trainable_weights
        if not any(variable is x for x in weights):
            weights.append(variable)
        return variable

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with name_scope(f"{type(self).__name__}ZeroState"):
            return zeros_for(self.state_size, batch_size, dtype)

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        if inputs is not None:
            inputs = convert_to_tensor(inputs, dtype)
            batch_size, dtype = size_of(inputs, 0), inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("An initial state needs inputs, or else a batch_size and a dtype.")
        return self.zero_state(batch_size, dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A cell with the same settings that has never been called, so it finds its own variables."""

        def copied(x: Any) -> Any:
            if isinstance(x, RNNCell):
                return copy.deepcopy(x, memo)
            if type(x) in (list, tuple):
                return type(x)(map(copied, x))
            return copy.copy(x) if isinstance(x, dict | set) else x

        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update({name: copied(x) for name, x in vars(self).items()})
        twin.built, twin._scope = False, None
        twin._trainable_weights, twin._non_trainable_weights = [], []
        return twin


class LayerRNNCell(RNNCell):
    """A cell that makes its variables in `build`."""


class Wrapper(RNNCell):
    """A cell round another, whose sizes and first state it has unless it says otherwise."""

    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert_like_rnncell("cell", cell)
        self._cell = self.cell = cell

    state_size = functools.cached_property(lambda self: self._cell.state_size)
    output_size = functools.cached_property(lambda self: self._cell.output_size)

    @property
    def wrapped_cell(self) -> Any:
        return self._cell

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)

    def _inner(self, inputs: Any, state: Any, scope: Any, **kwargs: Any) -> Any:
        """For wrappers that override `__call__`, which keeps them out of variables' names."""
        return self._cell(inputs, state, **kwargs, **({} if scope is None else {"scope": scope}))


class SizedCell(RNNCell):
    """A cell that is told its sizes. A subclass may still override them with properties."""

    def __init__(self, state_size: Any, output_size: Any, reuse: Any = None, **kwargs: Any) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._state_size, self._output_size = state_size, output_size

    state_size = property(lambda self: self._state_size)
    output_size = property(lambda self: self._output_size)
