"""`tf.train.Optimizer`. Programs subclass it, so its underscored methods keep TensorFlow's names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphc.eager.graph import EagerGraph
from graphc.graph import ambient, dtypes, structure
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.dtypes import DType
from graphc.graph.graph import (
    Graph,
    control_dependencies,
    get_default_graph,
    graph_of,
    init_scope,
    name_scope,
)
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, replicas
from graphc.tf.tapes import GradientTape
from graphc.tf.train.slots import create_filled_slot, create_slot
from graphc.tf.variables import state
from graphc.tf.variables.derivatives import gradients


def _as_variables(given: Any) -> list[Any]:
    is_plain = structure.is_nested(given) or isinstance(given, Tensor | Variable)
    return structure.flatten(given if is_plain else list(given))


def _trainable_variables(loss: Tensor) -> list[Variable]:
    """Under eager execution there is no collection, so a traced function takes those that it uses."""
    if not isinstance(loss.graph, EagerGraph):
        return loss.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    owners = (op.outputs[0].owner for op in ambient.variables_behind([loss.op]))
    return [x for x in owners if x is not None and x.trainable]


class OptimizerBase:
    """Every gradient of a step is taken from the old variables, whatever `gate_gradients` says."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Variable, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph | None], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in pairs):
            raise ValueError(
                f"No gradients provided for any variable: {loss} does not depend on "
                f"{[x.name for _, x in pairs]}, or only through ops that have no gradient."
            )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Variable]]:
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError("gate_gradients must be GATE_NONE, GATE_OP or GATE_GRAPH")
        differentiate: Callable[..., Any] = gradients
        # A function gives the variables only after the loss, which may make them.
        variables = [] if callable(var_list) or var_list is None else _as_variables(var_list)
        if callable(loss):
            with GradientTape() as tape:
                tape.watch(variables)
                loss = convert_to_tensor(loss())
            differentiate = tape.gradient
            variables = list(tape.watched_variables()) if var_list is None else variables
        elif (loss := convert_to_tensor(loss)).is_value:
            raise RuntimeError("Under eager execution, an optimizer's `loss` must be a function.")
        elif var_list is None:
            variables = _trainable_variables(loss)
        variables = _as_variables(var_list()) if callable(var_list) else variables
        self._assert_valid_dtypes([loss])
        if not variables:
            raise ValueError("No variables to optimize.")
        return list(zip(differentiate(loss, variables, grad_loss), variables, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        given = list(grads_and_vars)

        def update(grads: list[Any]) -> Operation:
            pairs = [(grad, x) for grad, (_, x) in zip(grads, given, strict=True)]
            return self._apply_combined(pairs, global_step, name)

        return replicas.current().apply_once(update, [grad for grad, _ in given])

    def _apply_combined(
        self, given: list[tuple[Any, Variable]], global_step: Variable | None, name: str | None
    ) -> Operation:
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(grad, x) for grad, x in given if grad is not None]
        if not pairs:
            names = [x.name for _, x in given]
            raise ValueError(f"No gradients provided for any variable: {names}.")
        variables = [x for _, x in pairs]
        for x in variables:
            if not isinstance(x, Variable):
                raise NotImplementedError(f"Trying to update {x!r}, which is not a tf.Variable")
        with graph_of(variables).as_default() as graph:
            with init_scope():
                self._create_slots(variables)
            with name_scope(name, self._name) as scope:
                self._prepare()
                updates = [self._update(grad, x) for grad, x in pairs]
                if global_step is None:
                    done = self._finish(updates, scope)
                else:
                    with control_dependencies([self._finish(updates, "update")]):
                        done = state.assign_add(global_step, 1, name=scope)
        step: Any = None if graph.is_eager else getattr(done, "op", done)
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def _update(self, grad: Any, var: Variable) -> Any:
        with name_scope(f"update_{var.op.name}"), var.graph.colocate_with(var):
            if isinstance(grad, IndexedSlices):
                if var.constraint is not None:
                    raise RuntimeError("Cannot use a constraint function on a sparse variable.")
                return self._apply_sparse_duplicate_indices(grad, var)
            grad = convert_to_tensor(grad, preferred_dtype=var.dtype.base_dtype)
            update = self._apply_dense(grad, var)
            if var.constraint is None:
                return update
            with control_dependencies([update]):
                return var.assign(var.constraint(var.live_value()))

    def get_slot(self, var: Variable, name: str) -> Any:
        return self._slots.get(name, {}).get(var)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """Its state in the default graph."""
        slots = [x for by_variable in self._slots.values() for x in by_variable.values()]
        own = [x for x in (*self._non_slot_variables(), *slots) if x.graph is get_default_graph()]
        return sorted(own, key=lambda x: x.name)

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Make the variables that the updates need."""

    def _prepare(self) -> None:
        """Make the tensors that all the updates of one `apply_gradients` share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        return self._resource_apply_dense(grad, var)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        indices, positions = arrays.unique(grad.indices)
        values = arrays.unsorted_segment_sum(grad.values, positions, arrays.shape(indices)[0])
        return self._apply_sparse(IndexedSlices(values, indices, grad.dense_shape), var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """The indices are distinct."""
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _resource_apply_dense(self, grad: Tensor, var: Variable) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_dense")

    def _resource_apply_sparse(self, grad: Tensor, var: Variable, indices: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_sparse")

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        return basic.group(update_ops, name=name_scope)

    def _slot_dict(self, slot_name: str) -> dict[Variable, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _slot(self, var: Variable, slot_name: str, make: Callable[[], Variable]) -> Variable:
        slots = self._slot_dict(slot_name)
        if var not in slots:
            slots[var] = make()
        return slots[var]

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, lambda: create_filled_slot(var, op_name))

    def _get_or_make_slot(
        self, var: Variable, val: Tensor, slot_name: str, op_name: str
    ) -> Variable:
        return self._slot(var, slot_name, lambda: create_slot(var, op_name, val))

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        shape = shape if callable(initializer) else None
        return self._slot(
            var, slot_name, lambda: create_slot(var, op_name, initializer, shape, dtype)
        )

    def _create_non_slot_variable(
        self, initial_value: Any, name: str, colocate_with: Variable
    ) -> Variable:
        key = name, colocate_with.graph
        if key not in self._non_slot_dict:
            with colocate_with.graph.colocate_with(colocate_with):
                self._non_slot_dict[key] = Variable(initial_value, trainable=False, name=name)
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    def _valid_dtypes(self) -> set[DType]:
        return {dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64}

    def _assert_valid_dtypes(self, tensors: Sequence[Any]) -> None:
        for x in tensors:
            if x.dtype.base_dtype not in self._valid_dtypes():
                raise ValueError(f"Invalid type {x.dtype.name} for {x.name}: expected a float.")

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param


class Optimizer(OptimizerBase):
    """The first base of every optimiser, whatever else it inherits: GPflow finds them by that."""
