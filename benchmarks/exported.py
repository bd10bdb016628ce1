#!/usr/bin/env python3
"""Time each workload from C, with its batch size fixed and given at run time, beside a session.

Then measure a small classifier's code, and the time from loading it to its first result.
Needs `cc`. Exits 1 where an exported result differs from the session's.
"""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from engines import RATE, graph_ops, lstm_cell
from timing import median_seconds
from workloads import WORKLOADS, Data, Work, mlp

import graphc as tf
from graphc.api import Compiled
from graphc.backends.cpu.host import usable_cores

ROUNDS, ROUND_SECONDS = 3, 0.25
# Reads the inputs from files, writes the first result, then prints the median seconds of a call.
TIMER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "net.h"

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}
static void *room(size_t bytes) { return aligned_alloc(64, bytes / 64 * 64 + 64); }
static void *input(const char *path, size_t bytes) {
    void *memory = room(bytes);
    if (fread(memory, 1, bytes, fopen(path, "rb")) != bytes) exit(1);
    return memory;
}
static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}
int main(void) {
    static double times[1 << 22];
    net_context context = {0};
    void *in[] = {INPUTS}, *out = room(OUTPUT_BYTES);
    context.pool = net_pool_create(malloc(net_pool_bytes(THREADS)), THREADS);
    context.workspace = room(context.workspace_bytes = net_run_workspace_bytes(context.pool SIZES));
    context.variables = room(net_variables_bytes());
    if (net_reset(&context) || net_run(&context SIZES, ARGUMENTS, out)) return 1;
    fwrite(out, 1, OUTPUT_BYTES, fopen("result", "wb"));
    size_t count = 0;
    for (double end = now() + SECONDS, start; count < 1 << 22; count++) {
        if ((start = now()) > end && count >= 3) break;
        net_run(&context SIZES, ARGUMENTS, out);
        times[count] = now() - start;
    }
    qsort(times, count, sizeof *times, ascending);
    printf("%.9f\n", times[count / 2]);
}
"""
FIRST_RESULT = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "net.h"

int main(void) {
    static float image[784], chances[10];
    struct timespec start, end;
    net_context context = {0};
    clock_gettime(CLOCK_MONOTONIC, &start);
    void *library = dlopen("./libnet.so", RTLD_NOW);
    __typeof__(net_run_workspace_bytes) *bytes = dlsym(library, "net_run_workspace_bytes");
    __typeof__(net_run) *run = dlsym(library, "net_run");
    context.workspace = malloc(context.workspace_bytes = bytes(NULL, 1));
    int status = run(&context, 1, image, chances);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.9f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9);
    return status;
}
"""


def batch_size(work: Work) -> int:
    """The number of labels, or of the first input's rows."""
    return len(work.inputs[-1 if work.optimizer else 0])


def lstm(ops, xs, kernel, bias):
    """As the yardstick's, but for any batch size."""
    state = [tf.zeros([tf.shape(xs)[1], int(bias.shape[0]) // 4])] * 2
    for x in tf.unstack(xs):
        state = lstm_cell(ops, state, x, kernel, bias)
    return state[1]


def compiled(work: Work, any_batch: bool) -> tuple[Compiled, dict]:
    """The workload in a graph of its own, and the shapes that give its inputs one batch size."""
    shapes = [list(a.shape) for a in work.inputs]
    for shape in shapes if any_batch else ():
        if batch_size(work) in shape[:2]:
            shape[shape.index(batch_size(work))] = None
    ops = graph_ops(tf)
    ops.lstm = functools.partial(lstm, ops)
    with tf.Graph().as_default():
        feeds = [tf.placeholder(a.dtype, s) for a, s in zip(work.inputs, shapes, strict=True)]
        weights = [(tf.Variable if work.optimizer else tf.constant)(w) for w in work.weights]
        outputs = [work.fn(ops, weights, *feeds)]
        if work.optimizer:
            kind = {"sgd": tf.train.GradientDescentOptimizer, "adam": tf.train.AdamOptimizer}
            outputs.append(kind[work.optimizer](RATE[work.optimizer]).minimize(outputs[0]))
        named = {x: [n or "batch" for n in s] for x, s in zip(feeds, shapes, strict=True)}
        return tf.compile(outputs, feeds), named


def build(folder: Path, source: str, *flags: str) -> None:
    (folder / "main.c").write_text(source)
    subprocess.run(["cc", "-O2", "main.c", *flags, "-o", "main"], cwd=folder, check=True)


def run(folder: Path) -> float:
    return float(subprocess.run(["./main"], cwd=folder, check=True, capture_output=True).stdout)


def build_timer(folder: Path, work: Work, expected: np.ndarray, seconds: float) -> None:
    for at, array in enumerate(work.inputs):
        array.tofile(folder / f"input{at}")
    sizes = json.loads((folder / "net.json").read_text())["entry_points"]["run"]["sizes"]
    # A capacity bounds the trips of a loop, among others: no input has more.
    values = {"n_batch": batch_size(work), "capacity": max(max(a.shape) for a in work.inputs)}
    macros = {
        "INPUTS": ", ".join(f'input("input{at}", {a.nbytes})' for at, a in enumerate(work.inputs)),
        "ARGUMENTS": ", ".join(f"in[{at}]" for at in range(len(work.inputs))),
        "SIZES": "".join(f", {values[name]}" for name in sizes),
        "OUTPUT_BYTES": expected.nbytes,
        "THREADS": usable_cores(),
        "SECONDS": seconds,
    }
    build(folder, TIMER, "libnet.a", "-pthread", *(f"-D{k}={v}" for k, v in macros.items()))


def measure(name: str, target: str | None, folder: Path, seconds: float) -> list[float]:
    """Seconds of a call: in a session, from C, and from C with a run-time batch size."""
    work = WORKLOADS[name][1](Data(0))
    folders = [folder / "fixed", folder / "any"]
    for any_batch in (True, False):
        function, shapes = compiled(work, any_batch)
        function.export(folders[any_batch], target=target, shapes=shapes)
    first = function(*work.inputs)
    expected = np.array(first[0] if work.optimizer else first)
    for each in folders:
        build_timer(each, work, expected, seconds)

    def in_session() -> float:
        feeds = dict(zip(function.inputs, work.inputs, strict=True))
        call = functools.partial(function.session.run, function.outputs, feeds)
        median = median_seconds(call, seconds)
        time.sleep(0.01)  # lets spinning workers go to sleep
        return median

    rounds = [[in_session(), *map(run, folders)] for _ in range(ROUNDS)]
    for each in folders:
        result = np.fromfile(each / "result", expected.dtype).reshape(expected.shape)
        np.testing.assert_allclose(result, expected, 2e-3, 2e-4 * np.abs(expected).max())
    return np.min(rounds, 0).tolist()


def small_classifier(folder: Path) -> None:
    data = Data(0)
    work = Work(
        lambda o, w, x: o.softmax(mlp(w, x, o.relu)), [data.normal(1, 784)], data.mlp(784, 128, 10)
    )
    function, shapes = compiled(work, any_batch=True)
    function.export(folder, target="native", shapes=shapes, weights="file")
    code_bytes = (folder / "libnet.a").stat().st_size
    function.export(folder, target="native", shapes=shapes)
    build(folder, FIRST_RESULT, "-ldl")
    seconds = statistics.median(run(folder) for _ in range(21))
    print(f"\na 784-128-10 classifier: libnet.a is {code_bytes / 1000:.1f} KB without weights;")
    print(f"from dlopen to the first result takes {seconds * 1e6:.0f} microseconds")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or groups (default: all)")
    parser.add_argument("--target", help="default: the portable one")
    parser.add_argument("--seconds", type=float, default=ROUND_SECONDS, help="of each round")
    arguments = parser.parse_args()
    wanted, failed = set(arguments.names), False
    print(f"{'microseconds':<24}{'session':>10}{'C':>10}{'ratio':>7}{'any batch':>11}{'ratio':>7}")
    for name in (x for x, (group, _) in WORKLOADS.items() if not wanted or wanted & {x, group}):
        with tempfile.TemporaryDirectory() as folder:
            try:
                times = measure(name, arguments.target, Path(folder), arguments.seconds)
            except (AssertionError, ValueError, tf.OpError, subprocess.CalledProcessError) as error:
                print(f"{name:<24}failed: {error}")
                failed = True
                continue
        session, fixed, varying = (t * 1e6 for t in times)
        row = f"{session:>10.1f}{fixed:>10.1f}{fixed / session:>7.2f}"
        print(f"{name:<24}{row}{varying:>11.1f}{varying / session:>7.2f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        small_classifier(Path(folder))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
