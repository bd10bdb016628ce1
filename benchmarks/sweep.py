"""Single ops over many sizes, to find cliffs: `run.py --extra benchmarks/sweep.py GROUP`.

The groups are products, convolutions, reductions, moves and others.
"""

from __future__ import annotations

import itertools

import numpy as np
from workloads import WORKLOADS, Data, Work


def add(group, name, fn, *shapes, dtype=np.float32):
    def make(d: Data) -> Work:
        inputs = [s(d) if callable(s) else d.normal(*s).astype(dtype, copy=False) for s in shapes]
        return Work(lambda o, w, *x: fn(o, *x), inputs, [])

    WORKLOADS[name] = (group, make)


SIDES = [(1, 1, 1), (7, 5, 3), (33, 65, 17), (128, 128, 128), (500, 300, 700), (2048, 2048, 2048),
         (1, 4096, 4096), (4096, 4096, 1), (4096, 1, 4096), (1, 4096, 1), (8, 4096, 4096),
         (4096, 4096, 8), (4096, 8, 4096), (16, 4096, 16), (64, 4096, 1024)]  # fmt: skip
for m, k, n in SIDES:
    add("products", f"mm_{m}x{k}x{n}", lambda o, a, b: a @ b, (m, k), (k, n))
for m, k, n in [(512, 512, 512), (1, 2048, 2048), (16, 2048, 2048), (2048, 2048, 4)]:
    add("products", f"tn_{m}x{k}x{n}", lambda o, a, b: o.transpose(a, (1, 0)) @ b, (k, m), (k, n))
    add("products", f"nt_{m}x{k}x{n}", lambda o, a, b: a @ o.transpose(b, (1, 0)), (m, k), (n, k))
for b, m, k, n in [(4096, 4, 4, 4), (256, 32, 32, 32), (16, 256, 64, 256), (64, 1, 256, 256)]:
    add("products", f"bmm_{b}x{m}x{k}x{n}", lambda o, a, b: a @ b, (b, m, k), (b, k, n))

CONVOLUTIONS = {  # image, filter, stride, whether it is depthwise
    "1x1": ((4, 28, 28, 256), (1, 1, 256, 128), 1, False),
    "3x3": ((4, 28, 28, 128), (3, 3, 128, 128), 1, False),
    "3x3s2": ((4, 57, 57, 64), (3, 3, 64, 128), 2, False),
    "7x7s2": ((2, 225, 225, 3), (7, 7, 3, 64), 2, False),
    "3x3deep": ((1, 7, 7, 512), (3, 3, 512, 512), 1, False),
    "dw3x3": ((4, 56, 56, 96), (3, 3, 96, 1), 1, True),
    "dw3x3s2": ((4, 57, 57, 96), (3, 3, 96, 1), 2, True),
}
for name, (image, kernel, stride, depthwise) in CONVOLUTIONS.items():
    side = -(-image[1] // stride)
    result = (image[0], side, side, kernel[2 if depthwise else 3])

    def conv(o, x, k, stride=stride, depthwise=depthwise):
        return o.strided_conv(x, k, stride, depthwise)

    def by_image(o, x, k, g, conv=conv):
        return o.derivative(lambda x: conv(o, x, k) * g)(x)

    def by_filter(o, x, k, g, conv=conv):
        return o.derivative(lambda k: conv(o, x, k) * g)(k)

    add("convolutions", f"conv_{name}", conv, image, kernel)
    add("convolutions", f"dx_{name}", by_image, image, kernel, result)
    add("convolutions", f"dw_{name}", by_filter, image, kernel, result)

for shape in [(1 << 22,), (2048, 2048), (1 << 20, 3), (3, 1 << 20), (128, 100, 128)]:
    for axis, op in itertools.product(range(len(shape)), ["sum", "min"]):
        name = f"{op}{axis}_{'x'.join(map(str, shape))}"
        add("reductions", name, lambda o, x, op=op, axis=axis: getattr(o, op)(x, axis), shape)

for shape, order in [((2048, 2048), (1, 0)), ((1 << 20, 3), (1, 0)), ((3, 1 << 20), (1, 0)),
                     ((16, 56, 56, 64), (0, 3, 1, 2)), ((8, 128, 12, 64), (0, 2, 1, 3))]:  # fmt: skip
    name = f"transpose_{'x'.join(map(str, shape))}"
    add("moves", name, lambda o, x, order=order: o.dense(o.transpose(x, order)), shape)
for rows, width, count in [(100000, 128, 8192), (1 << 20, 1, 1 << 18), (1000, 4096, 256)]:
    ids = lambda d, rows=rows, count=count: d.labels(rows, count)  # noqa: E731
    add("moves", f"gather_{rows}x{width}", lambda o, x, i: o.gather(x, i), (rows, width), ids)
for shape in [(1 << 20,), (1024, 1000), (65536, 16)]:
    add("moves", f"sort_{'x'.join(map(str, shape))}", lambda o, x: o.sort(x), shape)


def rnn(o, xs, w):
    return o.loop(lambda state, x: o.tanh(state @ (w * 0.03) + x), xs)


def rnn_gradient(o, xs, w):
    return o.derivative(lambda w: rnn(o, xs, w))(w)


for steps, n, h in [(100, 1, 64), (50, 32, 128), (20, 128, 512)]:
    add("others", f"rnn_{steps}x{n}x{h}", rnn, (steps, n, h), (h, h))
    add("others", f"rnn_dw_{steps}x{n}x{h}", rnn_gradient, (steps, n, h), (h, h))
add("others", "f64_matmul", lambda o, a, b: a @ b, (700, 700), (700, 700), dtype=np.float64)
add("others", "f64_softmax", lambda o, x: o.softmax(x), (1024, 1000), dtype=np.float64)
add("others", "f64_tanh", lambda o, x: o.tanh(x) * o.exp(x), (1 << 20,), dtype=np.float64)
