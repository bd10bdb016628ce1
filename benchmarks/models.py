#!/usr/bin/env python3
"""Time four ONNX models in graphc, ONNX Runtime and OpenVINO, and check that the results agree.

Each engine has its own process, and they take turns. A workload is a list of calls, so sequence
lengths change from one call to the next. Memory is the process's peak, from opening the file on.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from model_files import GPT_HEAD_SIZE, GPT_HEADS, GPT_LAYERS, MODELS, model_file
from timing import median_seconds

ROUNDS, ROUND_SECONDS, SETTLE_SECONDS = 3, 0.5, 0.2
THREADS = len(os.sched_getaffinity(0))


def images(rng, batch):
    return [[rng.standard_normal((batch, 3, 224, 224), np.float32)]]


def sentences(rng, batch):
    shapes = [(batch, length) for length in rng.integers(8, 129, 6)]
    return [[rng.integers(0, 30000, x), np.ones(x, int), np.zeros(x, int)] for x in shapes]


def prompt_then_tokens(rng, batch):
    def call(past, new):
        cache = rng.standard_normal((batch, GPT_HEADS, past, GPT_HEAD_SIZE), np.float32)
        positions = np.tile(np.arange(past, past + new), (batch, 1))
        tokens = rng.integers(0, 50000, (batch, new))
        return [tokens, np.ones((batch, past + new), int), positions, *[cache] * (2 * GPT_LAYERS)]

    prompt = rng.integers(16, 49)
    return [call(0, prompt), *(call(prompt + done, 1) for done in range(16))]


CALLS = {
    "minilm": sentences,
    "resnet50": images,
    "distilgpt2": prompt_then_tokens,
    "mobilenet": images,
}


def open_graphc(path):
    import graphc

    function = graphc.compile(path)
    return lambda inputs: graphc.nest.flatten(function(*inputs))[0]


def open_onnxruntime(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    names = [x.name for x in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def open_openvino(path):
    os.environ["CI"] = "true"  # It then sends no usage statistics.
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


ENGINES = {"graphc": open_graphc, "onnxruntime": open_onnxruntime, "openvino": open_openvino}


def prepare(engine, path, batch, seed):
    """The seconds from opening the file to the first result, and the last call's result."""
    global run, calls
    calls = CALLS[path.stem](np.random.default_rng(seed), batch)
    start = time.perf_counter()
    run = ENGINES[engine](path)
    run(calls[0])
    first = time.perf_counter() - start
    for inputs in calls:
        result = run(inputs)
    return first, np.array(result)


def one_round():
    """Seconds for all the calls, and the peak of memory so far."""

    def run_all():
        for inputs in calls:
            run(inputs)

    seconds = median_seconds(run_all, ROUND_SECONDS, at_least=1)
    time.sleep(SETTLE_SECONDS)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(engines, path, batch, seed):
    spawn = multiprocessing.get_context("spawn")
    workers = {engine: ProcessPoolExecutor(1, spawn) for engine in engines}
    row, results = {}, []
    for engine, worker in workers.items():
        first, result = worker.submit(prepare, engine, path, batch, seed).result()
        row[engine] = {"first_call": first, "call": float("inf")}
        results.append(result)
    for result in results[1:]:
        np.testing.assert_allclose(results[0], result, 0, 1e-4 * np.abs(result).max())
    for _ in range(ROUNDS):
        for engine, cell in row.items():
            seconds, cell["megabytes"] = workers[engine].submit(one_round).result()
            cell["call"] = min(cell["call"], seconds)
    for worker in workers.values():
        worker.shutdown()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--folder", type=Path, default=Path("build/models"))
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--batches", default="1,16")
    parser.add_argument("--seed", type=int, default=0, help="for other sequence lengths")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    engines, rows = args.engines.split(","), {}
    print(f"{'ms, s to start, MB':18}", *(f"{engine:>28}" for engine in engines))
    for name in args.names:
        # A child starts with its parent's peak of memory, so the parent must not export.
        with ProcessPoolExecutor(1) as exporter:
            path = exporter.submit(model_file, args.folder, name).result()
        for batch in map(int, args.batches.split(",")):
            with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
                row = rows[f"{name}_{batch}"] = measure(engines, path, batch, args.seed)
            cells = (
                f"{x['call'] * 1e3:15.2f}{x['first_call']:6.1f}{x['megabytes']:7.0f}"
                for x in row.values()
            )
            print(f"{f'{name}_{batch}':18}", *cells, flush=True)
    for peer in engines[1:]:
        leads = [row[peer]["call"] / row[engines[0]]["call"] for row in rows.values()]
        print(f"lead over {peer}: {statistics.geometric_mean(leads):.2f}x; least {min(leads):.2f}x")
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
