#!/usr/bin/env python3
"""Time what a step spends on communication, and estimate when 8 and 64 machines would pay.

Two processes run in network namespaces of their own, so this needs root and iproute2. The step
reads a variable and sends back an update of the same size, with next to no arithmetic. The tables
are those of docs/cluster.md.
"""

from __future__ import annotations

import importlib.util
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.cluster.hosts import Hosts, finish, hosts

PARAMETERS = [2**8, 2**16, 2**20, 2**23]
# Other kinds of step are timed at one size.
KINDS_PARAMETERS, VARIABLES, ROWS, WIDTH = 2**18, 64, 100_000, 64
KINDS = {
    "many": f"In {VARIABLES} variables",
    "embedding": f"As rows of an embedding of {ROWS:,} by {WIDTH}",
    "synchronous": "Through `SyncReplicasOptimizer`",
}
# A 10 Gbit/s network, for a float32 out and one back.
WIRE_SECONDS_PER_PARAMETER = 8 / 1.25e9
# How many times a worker's step uses each weight: its batch, times the positions of a convolution.
USES = [256, 4096, 65536]


def seconds(call: Callable[[], Any], parameters: int) -> float:
    """Both workers of a ring have to make the same number of calls."""
    times = []
    for _ in range(min(max(2**27 // parameters, 16), 300)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[4:])


def time_training(tf: Any, server: Any, cluster: Any, count: int, kind: str) -> float:
    """A step that moves `count` parameters each way."""
    with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(cluster=cluster)):
        name, optimizer = f"{kind}{count}", tf.train.GradientDescentOptimizer(0.1)
        if kind == "embedding":
            ids = tf.random_uniform([count // WIDTH], 0, ROWS, tf.int32)
            used = [tf.nn.embedding_lookup(tf.Variable(tf.ones([ROWS, WIDTH]), name=name), ids)]
        else:
            pieces = VARIABLES if kind == "many" else 1
            used = [tf.Variable(tf.ones([count // pieces]), name=name) for _ in range(pieces)]
        loss, counter, hooks = tf.add_n([tf.reduce_sum(tf.sin(x)) for x in used]), None, []
        if kind == "synchronous":
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, 1)
            counter = tf.train.get_or_create_global_step()
            hooks = [optimizer.make_session_run_hook(True, 0)]
        step = optimizer.minimize(loss, counter)
        for hook in hooks:
            hook.begin()
        with tf.Session(server.target) as sess:
            sess.run(tf.global_variables_initializer())
            threads = tf.train.Coordinator()
            for hook in hooks:
                hook.after_create_session(sess, threads)
            time_taken = seconds(sess.make_callable(step), count)
            threads.request_stop()
            return time_taken


def time_parameter_server(tf: Any, addresses: list[str], index: int) -> list[float]:
    cluster = tf.train.ClusterSpec({"worker": addresses[:1], "ps": addresses[1:]})
    server = tf.train.Server(cluster, cluster.jobs[index], 0)
    if index:
        server.join()
    steps = [(x, "one") for x in PARAMETERS] + [(KINDS_PARAMETERS, x) for x in KINDS]
    return [time_training(tf, server, cluster, *step) for step in steps]


def time_all_reduce(tf: Any, addresses: list[str], index: int) -> list[float]:
    cluster = tf.train.ClusterSpec({"worker": addresses})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, "", "worker", index)
    strategy = tf.distribute.experimental.MultiWorkerMirroredStrategy(cluster_resolver=resolver)
    times = []
    for count in PARAMETERS:
        with tf.Session(graph=tf.Graph()) as sess:
            weights = tf.Variable(tf.ones([count]))
            step = weights.assign(strategy.reduce("MEAN", weights.value())).op
            sess.run(weights.initializer)
            times.append(seconds(sess.make_callable(step), count))
    return times


def member(library: str, job: str, index: str, *addresses: str) -> None:
    tf = importlib.import_module(library)
    print(json.dumps(globals()[job](tf, list(addresses), int(index))))


def measure(network: Hosts, library: str, job: Callable[..., Any], port: int) -> list[float]:
    addresses = [f"{x}:{port}" for x in network.addresses]
    first, _ = (network.start(x, __file__, library, job.__name__, x, *addresses) for x in (0, 1))
    times: list[float] = json.loads(finish(first))
    network.power_off(1)
    return times


def seconds_per_use() -> float:
    """Of one weight on one row, forward and backward, in a dense network on this machine."""
    import graphc as tf

    rows, width, depth = 512, 1024, 4
    x = tf.Variable(tf.random_normal([rows, width]), trainable=False)
    for _ in range(depth):
        x = tf.layers.dense(x, width, tf.nn.relu)
    step = tf.train.GradientDescentOptimizer(1e-3).minimize(tf.reduce_mean(x))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return seconds(sess.make_callable(step), depth * width**2) / (rows * depth * width**2)


class Cost(NamedTuple):
    fixed: float
    per_parameter: float

    @classmethod
    def fit(cls, times: list[float]) -> Cost:
        slope = (times[-1] - times[0]) / (PARAMETERS[-1] - PARAMETERS[0])
        return cls(times[0], max(slope, WIRE_SECONDS_PER_PARAMETER))

    def smallest_model(self, arithmetic: float) -> str:
        """With as much arithmetic as communication, n machines do the work of n / 2."""
        margin = arithmetic - self.per_parameter
        return f"{self.fixed / margin:,.0f}" if margin > 0 else "never"


def main() -> None:
    with hosts(2) as network:
        served = measure(network, "graphc", time_parameter_server, 2222)
        ring = measure(network, "graphc", time_all_reduce, 2223)
        peer = measure(network, "tensorflow.compat.v1", time_parameter_server, 2224)
    print("| Parameters | Parameter server | TensorFlow's | Its time / ours | All-reduce |")
    print("|---|---|---|---|---|")
    cells = [
        f"{ours * 1e3:.2f} ms | {theirs * 1e3:.2f} ms | {theirs / ours:.2f}"
        for ours, theirs in zip(served, peer, strict=True)
    ]
    sizes = len(PARAMETERS)
    for count, compared, summed in zip(PARAMETERS, cells[:sizes], ring, strict=True):
        print(f"| {count:,} | {compared} | {summed * 1e3:.2f} ms |")
    print(
        f"\n| {KINDS_PARAMETERS:,} parameters | Parameter server | TensorFlow's | Its time / ours |"
    )
    print("|---|---|---|---|")
    for title, compared in zip(KINDS.values(), cells[sizes:], strict=True):
        print(f"| {title} | {compared} |")
    use, server, pair = seconds_per_use(), Cost.fit(served[:sizes]), Cost.fit(ring)
    print(f"\nEstimate, at {6e-9 / use:.0f} GFLOP/s a machine: the fewest parameters that pay\n")
    print(f"| Method | Machines | {' | '.join(f'{x:,} uses a weight' for x in USES)} |")
    print("|---" * (2 + len(USES)) + "|")
    for n in (8, 64):
        costs = {
            # A ring takes 2 (n - 1) hops, and each carries 1 / n of the model.
            "All-reduce": Cost(pair.fixed * (n - 1), pair.per_parameter * 2 * (n - 1) / n),
            # Each server hears from all the workers, and holds its share of the model.
            "A server to 4 workers": Cost(server.fixed * n, server.per_parameter * 4),
        }
        for method, cost in costs.items():
            print(f"| {method} | {n} | {' | '.join(cost.smallest_model(use * x) for x in USES)} |")


if __name__ == "__main__":
    member(*sys.argv[1:]) if sys.argv[1:] else main()
