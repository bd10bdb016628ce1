"""More whole programs, of other kinds than the yardstick's: `run.py --extra benchmarks/programs.py more`."""

from __future__ import annotations

from workloads import Data, Work, mlp, workload


@workload("more")
def transformer_step(d: Data) -> Work:
    batch, n, heads, size, words = d.size(8), d.size(32), 4, 32, d.size(1000)
    m = heads * size
    weights = [w for _ in range(4) for w in d.layer(m, m)] + d.mlp(m, 4 * m, m)
    weights += [d.normal(m) for _ in range(4)] + [d.normal(words, m), *d.layer(m, words)]

    def loss(o, w, tokens, labels):
        def split(x):
            x = o.transpose(o.reshape(x, (batch, n, heads, size)), (0, 2, 1, 3))
            return o.reshape(x, (batch * heads, n, size))

        x = o.gather(w[16], tokens)
        mixed = o.attention(*(split(x @ w[i] + w[i + 1]) for i in (0, 2, 4)))
        mixed = o.transpose(o.reshape(mixed, (batch, heads, n, size)), (0, 2, 1, 3))
        x = o.layer_norm(x + o.reshape(mixed, (batch * n, m)) @ w[6] + w[7], w[12], w[13])
        x = o.layer_norm(x + mlp(w[8:12], x, o.gelu), w[14], w[15])
        return o.xent(x @ w[17] + w[18], labels)

    return Work(loss, [d.labels(words, batch * n) for _ in range(2)], weights, "sgd")


@workload("more")
def batch_norm_step(d: Data) -> Work:
    n, h = d.size(256), d.size(200)

    def loss(o, w, x):
        def normalized(z):
            z = z - o.mean(z, 0)
            return o.relu(z / o.sqrt(o.mean(z * z, 0) + 1e-3))

        error = o.sigmoid(mlp(w, x, normalized)) - x
        return o.mean(error * error)

    return Work(loss, [d.normal(n, 300)], d.mlp(300, h, 32, h, 300), "sgd")


@workload("more")
def logistic_step(d: Data) -> Work:
    n, m = d.size(20000), d.size(50)
    inputs = [d.normal(n, m), d.labels(3, n)]
    return Work(lambda o, w, x, y: o.xent(x @ w[0] + w[1], y), inputs, d.layer(m, 3), "sgd")


@workload("more")
def n_body(d: Data) -> Work:
    def forces(o, w, x):
        gap = x[:, None, :] - x[None, :, :]
        square = o.sum(gap * gap, 2) + 0.01
        return o.sum(gap / (square * o.sqrt(square))[:, :, None], 1)

    return Work(forces, [d.normal(d.size(700), 3)], [])


@workload("more")
def mixture_step(d: Data) -> Work:
    n, k, m = d.size(4000), d.size(12), d.size(6)

    def loss(o, w, x):
        gap = (x[:, None, :] - w[0]) * w[1]
        return -o.mean(o.sqrt(o.sum(o.exp(-o.sum(gap * gap, 2)), 1) + 0.1))

    return Work(loss, [d.normal(n, m)], [d.normal(k, m), d.normal(k, m, scale=0.5)], "adam")


@workload("more")
def small_convnet(d: Data) -> Work:
    c = d.size(16)
    weights = (
        d.layer(3, 3, 3, c)
        + d.layer(3, 3, c, 2 * c)
        + d.layer(1, 1, 2 * c, 2 * c)
        + d.layer(2 * c, 10)
    )

    def predict(o, w, x):
        for i in (0, 2, 4):
            x = o.max_pool(o.relu(o.conv(x, w[i], w[i + 1])))
        return o.softmax(o.mean(o.reshape(x, (1, -1, 2 * c)), 1) @ w[6] + w[7])

    return Work(predict, [d.normal(1, 96, 96, 3)], weights)


@workload("more")
def lstm_inference(d: Data) -> Work:
    steps, m, h = d.size(50), d.size(40), d.size(96)
    return Work(lambda o, w, x: o.lstm(x, *w), [d.normal(steps, 1, m)], d.layer(m + h, 4 * h))


@workload("more")
def long_attention(d: Data) -> Work:
    shape = 4, d.size(1024), 64
    return Work(lambda o, w, *qkv: o.attention(*qkv), [d.normal(*shape) for _ in range(3)], [])


@workload("more")
def bag_of_words_step(d: Data) -> Work:
    n, length, words, m = d.size(128), d.size(40), d.size(20000), d.size(50)

    def loss(o, w, tokens, y):
        return o.xent(mlp(w[1:], o.mean(o.gather(w[0], tokens), 1), o.relu), y)

    inputs = [d.labels(words, n, length), d.labels(4, n)]
    return Work(loss, inputs, [d.normal(words, m), *d.mlp(m, 64, 4)], "sgd")


@workload("more")
def wide_deep_inference(d: Data) -> Work:
    n, m = d.size(64), d.size(16)

    def predict(o, w, dense, ids):
        x = o.concat([dense, o.reshape(o.gather(w[0], ids), (n, 26 * m))], 1)
        return o.sigmoid(mlp(w[1:], x, o.relu))

    weights = [d.normal(100000, m), *d.mlp(13 + 26 * m, 256, 64, 1)]
    return Work(predict, [d.normal(n, 13), d.labels(100000, n, 26)], weights)
