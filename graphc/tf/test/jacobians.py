"""Checking a gradient against finite differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_session
from graphc.tf import basic, variables


def _jacobians(x: Any, at: Any, y: Any, y_shape: Any, delta: float, feeds: dict[Any, Any]) -> Any:
    """By backpropagation and by central differences, each as [size of x, size of y]."""
    if x.dtype.is_complex or y.dtype.is_complex:
        raise NotImplementedError("compute_gradient takes real tensors only")
    run, count = get_default_session().run, int(np.prod(y_shape))
    seed = basic.placeholder(y.dtype.base_dtype, y_shape)
    (gradient,) = variables.gradients(y, x, seed)
    if gradient is None:
        raise ValueError(f"{y.name} has no gradient with respect to {x.name}")
    gradient = convert_to_tensor(gradient)
    exact, estimate = np.zeros((2, at.size, count), at.dtype)
    for column in range(count):
        unit = np.eye(1, count, column).reshape(y_shape)
        exact[:, column] = np.ravel(run(gradient, {**feeds, x: at, seed: unit}))
    for row in range(at.size):
        step = delta * np.eye(1, at.size, row).reshape(at.shape)
        above, below = (run(y, {**feeds, x: point}) for point in (at + step, at - step))
        estimate[row] = np.ravel(above - below) / (2 * delta)
    return exact, estimate


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    if isinstance(x, list):
        starts = x_init_value or [None] * len(x)
        return [
            compute_gradient(each, shape, y, y_shape, start, delta, init_targets, extra_feed_dict)
            for each, shape, start in zip(x, x_shape, starts, strict=True)
        ]
    for target in init_targets or ():
        target.run()
    start = np.random.random_sample(tuple(x_shape)) if x_init_value is None else x_init_value
    at = np.asarray(start, x.dtype.as_numpy_dtype)
    return _jacobians(x, at, y, list(y_shape), delta, extra_feed_dict or {})


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    pairs = compute_gradient(
        x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict
    )
    return np.max(
        [np.abs(a - b).max(initial=0) for a, b in (pairs if isinstance(x, list) else [pairs])]
    )
