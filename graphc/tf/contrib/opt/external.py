"""Minimising with SciPy, which sees all the variables as one vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_session
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.runtime import extras
from graphc.tf import arrays, basic, logging, math, variables


def _packed(tensors: Sequence[Any]) -> Tensor:
    return arrays.concat([math.to_double(arrays.reshape(x, [-1])) for x in tensors], 0)


class ExternalOptimizerInterface:
    """A subclass defines `_minimize`. The packed vector is float64, which is what SciPy works in."""

    def __init__(
        self,
        loss: Any,
        var_list: Sequence[Variable] | None = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = list(variables.trainable_variables() if var_list is None else var_list)
        self._objective = self._with_gradient(loss)
        self._constraints = [
            [*map(self._with_gradient, x or ())] for x in (equalities, inequalities)
        ]
        self._packed_var = _packed(self._vars)
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        sizes = [x.shape.num_elements() for x in self._vars]
        self._point = basic.placeholder("float64", [sum(sizes)])
        self._move = basic.group(
            [
                x.assign(arrays.reshape(math.cast(part, x.dtype.base_dtype), x.shape))
                for x, part in zip(self._vars, arrays.split(self._point, sizes), strict=True)
            ]
        )

    def _with_gradient(self, value: Any) -> list[Tensor]:
        pairs = zip(variables.gradients(value, self._vars), self._vars, strict=True)
        return [
            value,
            _packed(
                [
                    arrays.zeros_like(x) if grad is None else convert_to_tensor(grad)
                    for grad, x in pairs
                ]
            ),
        ]

    def _bounds(self, var_to_bounds: Any) -> list[tuple[float, float]]:
        pairs: list[tuple[float, float]] = []
        for x in self._vars:
            low, high = (
                np.broadcast_to(end, x.shape.as_list()).flat
                for end in var_to_bounds.get(x, (-np.inf, np.inf))
            )
            pairs += zip(low, high, strict=True)
        return pairs

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Any = None,
        step_callback: Any = None,
        loss_callback: Any = None,
        **run_kwargs: Any,
    ) -> None:
        session = session or get_default_session()

        def evaluator(tensors: list[Tensor], callback: Any = None) -> Callable[[Any], Any]:
            def evaluate(point: Any) -> Any:
                session.run(self._move, {self._point: point})
                values = session.run([*tensors, *(fetches or ())], feed_dict, **run_kwargs)
                if callback:
                    callback(*values[len(tensors) :])
                return values[: len(tensors)]

            return evaluate

        equalities, inequalities = (
            [[evaluator([pair[part]]) for pair in group] for part in (0, 1)]
            for group in self._constraints
        )
        best = self._minimize(
            session.run(self._packed_var),
            evaluator(self._objective, loss_callback),
            *equalities,
            *inequalities,
            self._packed_bounds,
            step_callback,
            self.optimizer_kwargs,
        )
        session.run(self._move, {self._point: best})

    def _minimize(self, *arguments: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _minimize")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    def _minimize(self, *arguments: Any) -> Any:
        extras.require("scipy", "ScipyOptimizerInterface")
        import scipy.optimize

        start, objective, *functions, bounds, step_callback, options = arguments
        for key in {"jac", "callback", "constraints", "bounds"} & set(options):
            raise ValueError(f"{key!r} is set by the interface, and cannot be passed to it")
        constraints = [
            {"type": kind, "fun": lambda x, f=f: np.ravel(f(x)), "jac": g}
            for kind, values, slopes in [("eq", *functions[:2]), ("ineq", *functions[2:])]
            for f, g in zip(values, slopes, strict=True)
        ]
        # SciPy passes the point itself unless the callback's parameter has a special name.
        callback = step_callback and (lambda point: step_callback(point))
        result = scipy.optimize.minimize(
            objective,
            start,
            jac=True,
            callback=callback,
            constraints=constraints,
            bounds=bounds,
            **{"method": "L-BFGS-B", **options},
        )
        logging.info("Optimization ended with %r, at a loss of %f", result.message, result.fun)
        return result.x
