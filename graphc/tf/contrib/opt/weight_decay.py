"""Weight decay apart from the gradient (Loshchilov and Hutter, 2019)."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies
from graphc.graph.indexed_slices import IndexedSlices
from graphc.graph.tensor import Operation
from graphc.graph.variable import Variable
from graphc.tf import arrays, math
from graphc.tf.train import AdamOptimizer, MomentumOptimizer, Optimizer
from graphc.tf.variables import state


class DecoupledWeightDecayExtension(Optimizer):
    """Comes before an optimiser among the bases. A sparse gradient decays only its own rows."""

    def __init__(self, weight_decay: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight_decay = weight_decay
        self._decayed: set[Variable] = set()

    def minimize(
        self,
        loss: Any,
        global_step: Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
        decay_var_list: Any = None,
    ) -> Operation:
        pairs = self.compute_gradients(loss, var_list, gate_gradients, grad_loss=grad_loss)
        return self.apply_gradients(pairs, global_step, name, decay_var_list)

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Variable | None = None,
        name: str | None = None,
        decay_var_list: Any = None,
    ) -> Operation:
        pairs = list(grads_and_vars)
        self._decayed = set(decay_var_list or (x for _, x in pairs))
        return super().apply_gradients(pairs, global_step, name)

    def _update(self, grad: Any, var: Variable) -> Any:
        if var not in self._decayed:
            return super()._update(grad, var)
        rate = math.cast(
            convert_to_tensor(self._call_if_callable(self._weight_decay)), var.dtype.base_dtype
        )
        is_sparse = isinstance(grad, IndexedSlices)
        with control_dependencies([grad.values if is_sparse else grad]):
            if is_sparse:
                rows = arrays.unique(grad.indices)[0]
                decay = state.scatter_sub(
                    var, rows, rate * arrays.gather(var, rows), self._use_locking
                )
            else:
                decay = state.assign_sub(var, rate * var, self._use_locking)
        with control_dependencies([decay]):
            return super()._update(grad, var)


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> Any:
    class WithWeightDecay(DecoupledWeightDecayExtension, base_optimizer):  # type: ignore[misc]
        def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
            base_optimizer.__init__(self, *args, **kwargs)
            self._weight_decay = weight_decay

    return WithWeightDecay


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        AdamOptimizer.__init__(self, learning_rate, beta1, beta2, epsilon, use_locking, name)
        self._weight_decay = weight_decay


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        MomentumOptimizer.__init__(self, learning_rate, momentum, use_locking, name, use_nesterov)
        self._weight_decay = weight_decay
