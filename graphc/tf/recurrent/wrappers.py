"""Cells that stack others, or change what goes into and comes out of one."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import get_default_graph
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, initializers, math, nn, random
from graphc.tf.control import TensorArray
from graphc.tf.recurrent.base import LSTMStateTuple, RNNCell, Wrapper, assert_like_rnncell, linear
from graphc.tf.recurrent.sequences import each, static_shape
from graphc.tf.variables import get_variable, get_variable_scope, variable_scope


class MultiRNNCell(RNNCell):
    """Each cell takes the output of the one before."""

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not isinstance(cells, list | tuple):
            raise TypeError(f"cells must be a list or a tuple, but is {cells!r}.")
        if not cells:
            raise ValueError("A MultiRNNCell needs at least one cell.")
        for cell in cells:
            assert_like_rnncell("cells", cell)
            if not state_is_tuple and structure.is_nested(cell.state_size):
                raise ValueError(f"With state_is_tuple=False, {cell!r} must have a single state.")
        self._cells, self._state_is_tuple = cells, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        if not self._state_is_tuple:
            state = arrays.split(state, [cell.state_size for cell in self._cells], 1)
        elif not structure.is_nested(state) or len(state) != len(self._cells):
            raise ValueError(f"Expected a tuple of {len(self._cells)} states, but got {state!r}.")
        following = list(state)
        for position, cell in enumerate(self._cells):
            with variable_scope(f"cell_{position}"):
                inputs, following[position] = cell(inputs, state[position])
        return inputs, tuple(following) if self._state_is_tuple else arrays.concat(following, 1)


def _keep_probability(name: str, given: Any) -> Any:
    known = constant_value(given) if isinstance(given, Tensor) else given
    if known is None or (not isinstance(given, Tensor) and hasattr(given, "op")):
        return convert_to_tensor(given)
    if not 0 <= known <= 1:
        raise ValueError(f"{name}_keep_prob must be between 0 and 1, but is {known}.")
    return float(known)


def _all_but_memory(state: Any) -> Any:
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, TensorArray)


def _chosen(visitor: Callable[[Any], Any], state: Any, wanted: Any = True) -> list[bool]:
    """For each leaf of a state, whether the visitor chose it and all that holds it."""
    if wanted is True:
        wanted = visitor(state)
    if not structure.is_nested(state) or not wanted:
        return [bool(wanted)] * len(structure.flatten(state))
    parts = structure.children(state)
    verdicts = structure.children(wanted) if structure.is_nested(wanted) else [True] * len(parts)
    return [x for pair in zip(parts, verdicts, strict=True) for x in _chosen(visitor, *pair)]


class DropoutWrapper(Wrapper):
    """With `variational_recurrent`, one mask serves all the steps and rows of a run."""

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        given = {"input": input_keep_prob, "state": state_keep_prob, "output": output_keep_prob}
        keeps = {site: _keep_probability(site, x) for site, x in given.items()}
        self._keep = {site: x for site, x in keeps.items() if isinstance(x, Tensor) or x < 1}
        self._seed, self._visitor = seed, dropout_state_filter_visitor or _all_but_memory
        self._noise: dict[str, list[Tensor]] = {}
        if not variational_recurrent:
            return
        if dtype is None or (input_size is None and "input" in self._keep):
            raise ValueError(
                "variational_recurrent needs a dtype, and an input_size to drop inputs."
            )
        sizes = {"input": input_size, "state": cell.state_size, "output": cell.output_size}
        for site in self._keep:
            self._noise[site] = [
                random.uniform(
                    [1, *static_shape(size).as_list()], dtype=dtype, seed=self._seed_at(site, at)
                )
                for at, size in enumerate(structure.flatten(sizes[site]))
            ]

    def _seed_at(self, site: str, position: int) -> int | None:
        """TensorFlow's own seeds, so that a seeded program drops the same units."""
        if self._seed is None:
            return None
        digest = hashlib.md5(f"{self._seed}{site}_{position}".encode(), usedforsecurity=False)
        return int.from_bytes(digest.digest()[:4]) % 2**31

    def _dropped(self, site: str, nest: Any) -> Any:
        if site not in self._keep:
            return nest
        keep, leaves = self._keep[site], structure.flatten(nest)
        chosen = _chosen(self._visitor, nest) if site == "state" else itertools.repeat(True)
        for at in itertools.compress(range(len(leaves)), chosen):
            if self._noise:
                leaves[at] = leaves[at] / keep * math.floor(keep + self._noise[site][at])
            else:
                leaves[at] = nn.dropout(leaves[at], rate=1.0 - keep, seed=self._seed_at(site, at))
        return structure.pack_sequence_as(nest, leaves)

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        output, state = self._inner(self._dropped("input", inputs), state, scope, **kwargs)
        return self._dropped("output", output), self._dropped("state", state)


def _add(inputs: Tensor, output: Tensor) -> Any:
    inputs.shape.assert_is_compatible_with(output.shape)
    return inputs + output


class ResidualWrapper(Wrapper):
    def __init__(self, cell: Any, residual_fn: Any = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn or (lambda inputs, output: each(_add, inputs, output))

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        output, state = self._inner(inputs, state, scope, **kwargs)
        return self._residual_fn(inputs, output), state


class DeviceWrapper(Wrapper):
    def __init__(self, cell: Any, device: Any, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def __call__(self, inputs: Any, state: Any, scope: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        with get_default_graph().device(self._device):
            return self._inner(inputs, state, scope, **kwargs)


class EmbeddingWrapper(Wrapper):
    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if min(embedding_classes, embedding_size) < 1:
            raise ValueError("embedding_classes and embedding_size must be positive.")
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Tensor, state: Any) -> Any:
        unit_variance = initializers.RandomUniform(-(3**0.5), 3**0.5)
        initializer = self._initializer or get_variable_scope().initializer or unit_variance
        table = get_variable(
            "embedding", self._shape, structure.flatten(state)[0].dtype, initializer
        )
        return self._cell(nn.embedding_lookup(table, arrays.reshape(inputs, [-1])), state)


class InputProjectionWrapper(Wrapper):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Any = None,
        input_size: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._num_proj, self._activation = num_proj, activation or (lambda x: x)

    def call(self, inputs: Any, state: Any) -> Any:
        return self._cell(self._activation(linear(inputs, self._num_proj, True)), state)


class OutputProjectionWrapper(Wrapper):
    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if output_size < 1:
            raise ValueError(f"output_size must be positive, but is {output_size}.")
        self.output_size, self._activation = output_size, activation or (lambda x: x)

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        output, state = self._cell(inputs, state)
        return self._activation(linear(output, self.output_size, True)), state
