"""The timed work, written once against the few operations that every engine in engines.py has."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Work:
    """`fn(ops, weights, *inputs)` gives the result, or the loss where `optimizer` is set."""

    fn: Callable[..., Any]
    inputs: list[np.ndarray]
    weights: list[np.ndarray]
    optimizer: str | None = None


class Data:
    """Seeded arrays and sizes. A non-zero `jitter` moves every size to one nobody tuned for."""

    def __init__(self, jitter: int) -> None:
        self.jitter = jitter
        self.rng = np.random.default_rng(jitter)

    def size(self, usual: int) -> int:
        return max(2, round(usual * self.rng.uniform(0.6, 1.4))) if self.jitter else usual

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        """Aligned to 64 bytes, so that no engine has to copy a feed."""
        count = int(np.prod(shape))
        raw = np.empty(count + 16, np.float32)
        start = -raw.ctypes.data % 64 // 4
        array = raw[start : start + count].reshape(shape)
        array[...] = self.rng.normal(0, scale, shape)
        return array

    def labels(self, limit: int, *shape: int) -> np.ndarray:
        return self.rng.integers(0, limit, shape, dtype=np.int32)

    def layer(self, *shape: int) -> list[np.ndarray]:
        fan_in = float(np.prod(shape[:-1]))
        return [self.normal(*shape, scale=fan_in**-0.5), self.normal(shape[-1], scale=0.1)]

    def mlp(self, *widths: int) -> list[np.ndarray]:
        return [w for pair in itertools.pairwise(widths) for w in self.layer(*pair)]


WORKLOADS: dict[str, tuple[str, Callable[[Data], Work]]] = {}


def workload(group: str) -> Callable[[Callable[[Data], Work]], Callable[[Data], Work]]:
    def register(make: Callable[[Data], Work]) -> Callable[[Data], Work]:
        WORKLOADS[make.__name__] = (group, make)
        return make

    return register


def mlp(w: list[Any], x: Any, activation: Callable[[Any], Any]) -> Any:
    for kernel, bias in zip(w[:-2:2], w[1:-2:2], strict=True):
        x = activation(x @ kernel + bias)
    return x @ w[-2] + w[-1]


@workload("small")
def tiny_expression(d: Data) -> Work:
    n = d.size(8)
    return Work(lambda o, w, a, b: a * b + (a + b), [d.normal(n), d.normal(n)], [])


@workload("small")
def regression_step(d: Data) -> Work:
    n = d.size(100)

    def loss(o, w, x, y):
        error = x @ w[0] + w[1] - y
        return o.mean(error * error)

    return Work(loss, [d.normal(n, 1), d.normal(n, 1)], d.layer(1, 1), "sgd")


@workload("small")
def policy_batch1(d: Data) -> Work:
    h = d.size(64)
    return Work(lambda o, w, x: o.softmax(mlp(w, x, o.tanh)), [d.normal(1, 16)], d.mlp(16, h, h, 4))


@workload("small")
def small_mlp_step(d: Data) -> Work:
    n, h = d.size(32), d.size(64)
    inputs = [d.normal(n, 20), d.labels(10, n)]
    return Work(
        lambda o, w, x, y: o.xent(mlp(w, x, o.relu), y), inputs, d.mlp(20, h, h, 10), "adam"
    )


@workload("fusion")
def elementwise(d: Data) -> Work:
    n = d.size(1 << 20)

    def chain(o, w, x, y):
        return o.sigmoid(x) * o.tanh(y) + o.exp(-(x * x)) * o.sqrt(y * y + 1.0)

    return Work(chain, [d.normal(n), d.normal(n)], [])


@workload("fusion")
def softmax(d: Data) -> Work:
    n, m = d.size(2048), d.size(1000)
    return Work(lambda o, w, x, b: o.softmax(x * 0.125 + b), [d.normal(n, m), d.normal(m)], [])


@workload("fusion")
def residual_norm(d: Data) -> Work:
    n, m = d.size(2048), d.size(768)
    inputs, weights = [d.normal(n, m), d.normal(n, m)], [d.normal(m), d.normal(m)]
    return Work(lambda o, w, x, r: o.layer_norm(x + r, *w), inputs, weights)


@workload("fusion")
def nearest_centre(d: Data) -> Work:
    n, k, m = d.size(10000), d.size(64), d.size(16)

    def distance(o, w, x, c):
        gap = x[:, None, :] - c[None, :, :]
        return o.min(o.sum(gap * gap, 2), 1)

    return Work(distance, [d.normal(n, m), d.normal(k, m)], [])


@workload("fusion")
def heat_stencil(d: Data) -> Work:
    n = d.size(768)

    def two_steps(o, w, u):
        for _ in range(2):
            centre = u[1:-1, 1:-1]
            u = centre + 0.1 * (
                u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * centre
            )
        return u

    return Work(two_steps, [d.normal(n, n)], [])


@workload("training")
def mlp_step(d: Data) -> Work:
    n, h = d.size(100), d.size(256)
    inputs = [d.normal(n, 784), d.labels(10, n)]
    return Work(
        lambda o, w, x, y: o.xent(mlp(w, x, o.relu), y), inputs, d.mlp(784, h, h, 10), "adam"
    )


@workload("training")
def cnn_step(d: Data) -> Work:
    n, c1, c2, h = d.size(50), d.size(32), d.size(64), d.size(512)
    weights = d.layer(5, 5, 1, c1) + d.layer(5, 5, c1, c2) + d.mlp(49 * c2, h, 10)

    def loss(o, w, x, y):
        x = o.max_pool(o.relu(o.conv(x, w[0], w[1])))
        x = o.max_pool(o.relu(o.conv(x, w[2], w[3])))
        return o.xent(mlp(w[4:], o.reshape(x, (n, -1)), o.relu), y)

    return Work(loss, [d.normal(n, 28, 28, 1), d.labels(10, n)], weights, "adam")


@workload("training")
def lstm_step(d: Data) -> Work:
    steps, n, m, h = d.size(28), d.size(32), d.size(28), d.size(128)

    def loss(o, w, x, y):
        return o.xent(o.lstm(x, w[0], w[1]) @ w[2] + w[3], y)

    weights = d.layer(m + h, 4 * h) + d.layer(h, 10)
    return Work(loss, [d.normal(steps, n, m), d.labels(10, n)], weights, "adam")


@workload("training")
def pde_net_step(d: Data) -> Work:
    n, h = d.size(2000), d.size(20)

    def loss(o, w, x):
        def u(x):
            return mlp(w, x, o.tanh)

        residual = o.derivative(o.derivative(u))(x) + u(x) - x
        return o.mean(residual * residual)

    return Work(loss, [d.normal(n, 1)], d.mlp(1, h, h, h, h, 1), "adam")


@workload("training")
def embedding_step(d: Data) -> Work:
    rows, n, m = d.size(50000), d.size(256), d.size(64)

    def loss(o, w, user, item, rating):
        error = o.sum(o.gather(w[0], user) * o.gather(w[1], item), 1) - rating
        return o.mean(error * error)

    weights = [d.normal(rows, m, scale=0.3), d.normal(rows, m, scale=0.3)]
    return Work(loss, [d.labels(rows, n), d.labels(rows, n), d.normal(n)], weights, "sgd")


@workload("dense")
def matmul(d: Data) -> Work:
    n, k, m = d.size(1024), d.size(1024), d.size(1024)
    return Work(lambda o, w, a, b: a @ b, [d.normal(n, k), d.normal(k, m)], [])


@workload("dense")
def encoder_layer(d: Data) -> Work:
    n, heads, size = d.size(128), d.size(12), 32
    m = heads * size
    weights = [w for _ in range(4) for w in d.layer(m, m)] + d.mlp(m, 4 * m, m)
    weights += [d.normal(m) for _ in range(4)]

    def layer(o, w, x):
        q, k, v = (
            o.transpose(o.reshape(x @ w[i] + w[i + 1], (n, heads, size)), (1, 0, 2))
            for i in (0, 2, 4)
        )
        mixed = o.reshape(o.transpose(o.attention(q, k, v), (1, 0, 2)), (n, m))
        x = o.layer_norm(x + (mixed @ w[6] + w[7]), w[12], w[13])
        return o.layer_norm(x + mlp(w[8:12], x, o.gelu), w[14], w[15])

    return Work(layer, [d.normal(n, m)], weights)


@workload("dense")
def residual_blocks(d: Data) -> Work:
    side, c = d.size(56), d.size(64)

    def blocks(o, w, x):
        for i in (0, 4):
            x = o.relu(x + o.conv(o.relu(o.conv(x, w[i], w[i + 1])), w[i + 2], w[i + 3]))
        return x

    return Work(
        blocks, [d.normal(1, side, side, c)], [w for _ in range(4) for w in d.layer(3, 3, c, c)]
    )
