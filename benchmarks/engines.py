"""Each engine turns a Work into a call from NumPy arrays to a NumPy array, as its own users would."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from workloads import Work

Step = Callable[[], np.ndarray]
RATE = {"sgd": 0.05, "adam": 0.001}
EPSILON = 1e-5
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def lstm_cell(o: Any, state: Any, x: Any, kernel: Any, bias: Any) -> tuple[Any, Any]:
    c, h = state
    i, f, g, out = o.split(o.concat([x, h], 1) @ kernel + bias, 4, 1)
    c = o.sigmoid(f) * c + o.sigmoid(i) * o.tanh(g)
    return c, o.sigmoid(out) * o.tanh(c)


def graph_ops(tf: Any) -> SimpleNamespace:
    def layer_norm(x, gain, shift):
        mean, variance = tf.nn.moments(x, [1], keep_dims=True)
        return (x - mean) * tf.rsqrt(variance + EPSILON) * gain + shift

    def lstm(xs, kernel, bias):
        zeros = tf.zeros([int(xs.shape[1]), int(bias.shape[0]) // 4])
        state = zeros, zeros
        for x in tf.unstack(xs):
            state = lstm_cell(o, state, x, kernel, bias)
        return state[1]

    def loop(cell, xs):
        steps = int(xs.shape[0])
        body = lambda t, state: [t + 1, cell(state, xs[t])]  # noqa: E731
        start = [0, tf.zeros(xs.shape[1:])]
        return tf.while_loop(lambda t, _: t < steps, body, start, maximum_iterations=steps)[1]

    def attention(q, k, v):
        return tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * int(q.shape[-1]) ** -0.5) @ v

    o = SimpleNamespace(
        tanh=tf.tanh, exp=tf.exp, sqrt=tf.sqrt, sigmoid=tf.sigmoid, relu=tf.nn.relu,
        sum=tf.reduce_sum, mean=tf.reduce_mean, min=tf.reduce_min, softmax=tf.nn.softmax,
        reshape=tf.reshape, transpose=tf.transpose, concat=tf.concat, split=tf.split,
        gather=tf.gather, layer_norm=layer_norm, lstm=lstm, attention=attention,
        gelu=lambda x: 0.5 * x * (1.0 + tf.erf(x * 0.5**0.5)),
        conv=lambda x, k, b: tf.nn.bias_add(tf.nn.conv2d(x, k, [1, 1, 1, 1], "SAME"), b),
        max_pool=lambda x: tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"),
        xent=lambda z, y: tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=z)
        ),
        strided_conv=lambda x, k, stride, depthwise: (
            tf.nn.depthwise_conv2d if depthwise else tf.nn.conv2d
        )(x, k, [1, stride, stride, 1], "SAME"),
        dense=tf.identity, sort=tf.sort, loop=loop,
        derivative=lambda f: lambda x: tf.gradients(f(x), x)[0],
    )  # fmt: skip
    return o


def graph_session(
    tf: Any, work: Work, xla: bool = False, any_batch: bool = False, config: Any = None
) -> tuple[Any, Any, list[Any]]:
    """A session with its variables initialised, what to fetch, and the placeholders."""
    with tf.Graph().as_default():
        batch = work.inputs[0].shape[:1] if any_batch else None
        shapes = [(None, *a.shape[1:]) if a.shape[:1] == batch else a.shape for a in work.inputs]
        feeds = [tf.placeholder(a.dtype, s) for a, s in zip(work.inputs, shapes, strict=True)]
        variable = functools.partial(tf.Variable, use_resource=True) if xla else tf.Variable
        weights = [(variable if work.optimizer else tf.constant)(w) for w in work.weights]

        def build(*inputs):
            result = work.fn(graph_ops(tf), weights, *inputs)
            if work.optimizer is None:
                return [result]
            with tf.control_dependencies([optimizer.minimize(result, var_list=weights)]):
                return [tf.identity(result)]

        if work.optimizer:
            kind = {"sgd": tf.train.GradientDescentOptimizer, "adam": tf.train.AdamOptimizer}
            optimizer = kind[work.optimizer](RATE[work.optimizer])
        (fetch,) = (tf.function(build, jit_compile=True) if xla else build)(*feeds)
        session = tf.Session(config=config)
        session.run(tf.global_variables_initializer())
        for rows in (2, 3) if any_batch else ():  # From the third batch size on, code takes any.
            smaller = [
                a[:rows] if s[0] is None else a for a, s in zip(work.inputs, shapes, strict=True)
            ]
            session.run(fetch, dict(zip(feeds, smaller, strict=True)))
            session.run(tf.global_variables_initializer())
    return session, fetch, feeds


def graph_engine(tf: Any, work: Work, *arguments: Any, **options: Any) -> Step:
    session, fetch, feeds = graph_session(tf, work, *arguments, **options)
    feed_dict = dict(zip(feeds, work.inputs, strict=True))
    return lambda: session.run(fetch, feed_dict)


def graphc(work: Work) -> Step:
    import graphc

    return graph_engine(graphc, work, any_batch=bool(os.environ.get("YARDSTICK_ANY_BATCH")))


def tensorflow(work: Work, xla: bool = False) -> Step:
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    return graph_engine(tf, work, xla)


def jax(work: Work, fetch: Callable[[Any], Any] = np.asarray) -> Step:
    import jax
    import jax.numpy as jnp
    from jax import lax, nn

    def layer_norm(x, gain, shift):
        return nn.standardize(x, epsilon=EPSILON) * gain + shift

    def lstm(xs, kernel, bias):
        zeros = jnp.zeros((xs.shape[1], bias.shape[0] // 4))
        cell = lambda state, x: (lstm_cell(o, state, x, kernel, bias), None)  # noqa: E731
        return lax.scan(cell, (zeros, zeros), xs)[0][1]

    def strided_conv(x, k, stride, depthwise):
        k, groups = (k.swapaxes(2, 3), k.shape[2]) if depthwise else (k, 1)
        return lax.conv_general_dilated(x, k, (stride, stride), "SAME", None, None, layout, groups)

    def loop(cell, xs):
        return lax.scan(lambda state, x: (cell(state, x), None), jnp.zeros(xs.shape[1:]), xs)[0]

    jax.config.update("jax_enable_x64", any(a.dtype == np.float64 for a in work.inputs))
    layout, window = ("NHWC", "HWIO", "NHWC"), (1, 2, 2, 1)
    o = SimpleNamespace(
        tanh=jnp.tanh, exp=jnp.exp, sqrt=jnp.sqrt, sigmoid=nn.sigmoid, relu=nn.relu,
        sum=jnp.sum, mean=jnp.mean, min=jnp.min, softmax=nn.softmax,
        reshape=jnp.reshape, transpose=jnp.transpose, concat=jnp.concatenate, split=jnp.split,
        gather=lambda table, ids: table[ids], layer_norm=layer_norm, lstm=lstm,
        attention=lambda q, k, v: nn.softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v,
        gelu=functools.partial(nn.gelu, approximate=False),
        conv=lambda x, k, b: lax.conv_general_dilated(x, k, (1, 1), "SAME", None, None, layout) + b,
        max_pool=lambda x: lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID"),
        xent=lambda z, y: -jnp.take_along_axis(nn.log_softmax(z), y[:, None], 1).mean(),
        strided_conv=strided_conv, dense=lambda x: x, sort=jnp.sort, loop=loop,
        derivative=lambda f: jax.grad(lambda x: f(x).sum()),
    )  # fmt: skip
    fn, weights = functools.partial(work.fn, o), [jnp.array(w) for w in work.weights]
    if work.optimizer is None:
        compiled = jax.jit(fn)
        return lambda: fetch(compiled(weights, *work.inputs))
    rate, each = RATE[work.optimizer], jax.tree.map

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, *inputs):
        loss, grads = jax.value_and_grad(fn)(state[0], *inputs)
        if work.optimizer == "sgd":
            return loss, [each(lambda w, g: w - rate * g, state[0], grads)]
        t = state[3] + 1
        m = each(lambda m, g: 0.9 * m + 0.1 * g, state[1], grads)
        v = each(lambda v, g: 0.999 * v + 0.001 * g * g, state[2], grads)
        scale = rate * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return loss, [
            each(lambda w, m, v: w - scale * m / (jnp.sqrt(v) + 1e-8), state[0], m, v),
            m,
            v,
            t,
        ]

    state = [weights]
    if work.optimizer == "adam":
        state += [each(jnp.zeros_like, weights), each(jnp.zeros_like, weights), jnp.zeros(())]

    def step():
        loss, state[:] = update(state, *work.inputs)
        return fetch(loss)

    return step


def torch_module(work: Work, fused_kernels: bool = True) -> Any:
    import torch
    import torch.nn.functional as F

    def conv(x, k, b):
        return F.conv2d(x.permute(0, 3, 1, 2), k, b, padding=k.shape[-1] // 2).permute(0, 2, 3, 1)

    def lstm(xs, kernel, bias):
        zeros = xs.new_zeros(1, xs.shape[1], bias.shape[0] // 4)
        if fused_kernels:
            m = xs.shape[2]
            flat = [
                kernel[:m].T.contiguous(),
                kernel[m:].T.contiguous(),
                bias,
                torch.zeros_like(bias),
            ]
            return torch.lstm(xs, (zeros, zeros), flat, True, 1, 0.0, True, False, False)[1][0]
        state = zeros[0], zeros[0]
        for x in xs:
            state = lstm_cell(o, state, x, kernel, bias)
        return state[1]

    def strided_conv(x, k, stride, depthwise):
        k, groups = (k.permute(2, 3, 0, 1), k.shape[2]) if depthwise else (k.permute(3, 2, 0, 1), 1)
        y = F.conv2d(x.permute(0, 3, 1, 2), k, None, stride, k.shape[-1] // 2, 1, groups)
        return y.permute(0, 2, 3, 1)

    def parameter(w):
        tensor = torch.tensor(w)
        if w.ndim == 4:
            tensor = tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return torch.nn.Parameter(tensor, requires_grad=work.optimizer is not None)

    o = SimpleNamespace(
        tanh=torch.tanh, exp=torch.exp, sqrt=torch.sqrt, sigmoid=torch.sigmoid, relu=F.relu,
        sum=torch.sum, mean=torch.mean, min=torch.amin, softmax=lambda x: F.softmax(x, -1),
        reshape=torch.reshape, transpose=torch.permute, concat=torch.cat, split=torch.chunk,
        gather=lambda table, ids: F.embedding(ids, table, sparse=fused_kernels),
        layer_norm=lambda x, g, b: F.layer_norm(x, g.shape, g, b, EPSILON), lstm=lstm,
        attention=lambda *qkv: F.scaled_dot_product_attention(*(t[None] for t in qkv))[0],
        gelu=F.gelu, conv=conv,
        max_pool=lambda x: F.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1),
        xent=lambda z, y: F.cross_entropy(z, y.long()),
        strided_conv=strided_conv, dense=lambda x: x.contiguous(), sort=lambda x: x.sort()[0],
        loop=lambda cell, xs: functools.reduce(cell, xs, torch.zeros_like(xs[0])),
        derivative=lambda f: torch.func.grad(lambda x: f(x).sum()),
    )  # fmt: skip

    class Module(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = torch.nn.ParameterList(map(parameter, work.weights))
            self.plain = list(self.weights)

        def forward(self, *inputs):
            return work.fn(o, self.plain, *inputs)

    return Module()


def torch(work: Work, compiled: bool = False, device: str | None = None) -> Step:
    """With a `device`, the inputs are tensors on it already, and the result stays there."""
    os.environ["TORCHINDUCTOR_FREEZING"] = "1"
    import torch

    module = torch_module(work, fused_kernels=not compiled)
    forward = module.to(device)
    take, give = (
        (torch.as_tensor, torch.as_tensor) if device else (torch.from_numpy, torch.Tensor.numpy)
    )
    if compiled:
        torch.compiler.reset()
        forward = torch.compile(module, dynamic=False)

    def infer():
        with torch.no_grad():
            return give(forward(*map(take, work.inputs)))

    if work.optimizer is None:
        return infer
    kind = {"sgd": torch.optim.SGD, "adam": functools.partial(torch.optim.Adam, fused=True)}
    optimizer = kind[work.optimizer](module.parameters(), RATE[work.optimizer])

    def train():
        optimizer.zero_grad()
        loss = forward(*map(take, work.inputs))
        loss.backward()
        optimizer.step()
        return give(loss.detach())

    return train


def onnxruntime(work: Work) -> Step:
    import onnxruntime
    import torch

    if work.optimizer:
        raise NotImplementedError("inference only")
    model = io.BytesIO()
    example = tuple(map(torch.from_numpy, work.inputs))
    torch.onnx.export(torch_module(work).eval(), example, model, dynamo=False, opset_version=20)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.getvalue(), options)
    feeds = {i.name: a for i, a in zip(session.get_inputs(), work.inputs, strict=True)}
    return lambda: session.run(None, feeds)[0]


ENGINES: dict[str, Callable[[Work], Step]] = {
    "tensorflow": tensorflow,
    "tf-xla": functools.partial(tensorflow, xla=True),
    "jax": jax,
    "torch": torch,
    "torch-compile": functools.partial(torch, compiled=True),
    "onnxruntime": onnxruntime,
    "graphc": graphc,
}
