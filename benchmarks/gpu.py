#!/usr/bin/env python3
"""Time graphc beside its peers on a GPU: each workload, and each again with four times the sizes.

Inputs are on the device beforehand and results stay there, as for a step inside a larger program.
Every call is waited for. A peer that is not installed is left out.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import engines
import ml_dtypes
import numpy as np
from timing import median_seconds
from workloads import WORKLOADS, Data, Work

import graphc
from graphc.runtime.cuda.devices import MissingGpuError, device_numbered
from graphc.runtime.cuda.memory import gpu_at, to_device

# A call that waits for its result, and a function that brings such a result to the host.
Engine = tuple[Callable[[], Any], Callable[[Any], np.ndarray]]
SCALE, CHECKED_STEP, SECONDS = 4, 3, 0.15
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


class Scaled(Data):
    def __init__(self, scale: float) -> None:
        super().__init__(0)
        self.scale = scale

    def size(self, usual: int) -> int:
        return max(2, round(usual * self.scale))


def all_work() -> Iterator[tuple[str, Callable[[], Work]]]:
    """The first two show what the memory and the tensor cores can do."""
    data, side = Data(0), 8192

    def halves() -> list[np.ndarray]:
        return [data.normal(side, side).astype(BFLOAT16) for _ in range(2)]

    yield "copy", lambda: Work(lambda o, w, x: x + 1.0, [data.normal(side, side)], [])
    yield "matmul_bfloat16", lambda: Work(lambda o, w, a, b: a @ b, halves(), [])
    for suffix, scale in (f"_x{SCALE}", SCALE), ("", 1):
        for name, (_, make) in WORKLOADS.items():
            yield name + suffix, functools.partial(make, Scaled(scale))


def with_graphc(work: Work) -> Engine:
    session, fetch, feeds = engines.graph_session(graphc, work)
    function, gpu = (
        graphc.compile(fetch, feeds, session, device="cuda"),
        gpu_at(device_numbered(0).ordinal),
    )
    inputs = [to_device(x, gpu) for x in work.inputs]
    out = to_device(np.zeros(fetch.shape.as_list(), fetch.dtype.as_numpy_dtype), gpu)
    return lambda: function(*inputs, out=out), np.asarray


def with_torch(work: Work, compiled: bool = False, device: str = "cuda") -> Engine:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    inputs = [
        torch.tensor(x.view(np.int16)).view(torch.bfloat16)
        if x.dtype == BFLOAT16
        else torch.tensor(x)
        for x in work.inputs
    ]
    step = engines.torch(
        dataclasses.replace(work, inputs=[x.to(device) for x in inputs]), compiled, device
    )
    wait = getattr(torch, device).synchronize
    return lambda: (step(), wait())[0], lambda result: result.float().cpu().numpy()


def with_jax(work: Work, device: str = "gpu") -> Engine:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_default_matmul_precision", "float32")
    inputs = jax.device_put(work.inputs, jax.devices(device)[0])
    return engines.jax(dataclasses.replace(work, inputs=inputs), jax.block_until_ready), np.asarray


ENGINES: dict[str, Callable[[Work], Engine]] = {
    "torch": with_torch,
    "torch-compile": functools.partial(with_torch, compiled=True),
    "jax": with_jax,
    "graphc": with_graphc,
}


def measure(name: str, work: Work, chosen: list[str]) -> dict[str, float]:
    """An engine that fails, or disagrees with the first, has no time."""
    row, expected = {}, None
    tolerance = 2e-2 if work.inputs[0].dtype == BFLOAT16 else 2e-3
    for engine in chosen:
        try:
            call, fetch = ENGINES[engine](work)
            result = fetch([call() for _ in range(CHECKED_STEP)][-1]).astype(np.float32)
            expected = result if expected is None else expected
            np.testing.assert_allclose(
                result, expected, tolerance, tolerance * np.abs(expected).max()
            )
            row[engine] = median_seconds(call, SECONDS)
        except ModuleNotFoundError:
            continue
        except Exception as error:
            print(f"  {name} on {engine}: {' '.join(repr(error).split())[:200]}", file=sys.stderr)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads (default: all)")
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--minutes", type=float, default=5, help="then torch.compile is left out")
    arguments = parser.parse_args()
    try:
        print(device_numbered(0).name)
    except MissingGpuError as missing:
        parser.exit(1, f"{missing}\n")
    chosen, deadline = arguments.engines.split(","), time.monotonic() + 60 * arguments.minutes
    print(f"{'microseconds a call':24}", *(f"{x:>13}" for x in chosen), "  lead  graphc's GB/s")
    leads, has_failed = [], False
    for name, make in all_work():
        if arguments.names and name not in arguments.names:
            continue
        in_time = [x for x in chosen if x != "torch-compile" or time.monotonic() < deadline]
        row = measure(name, work := make(), in_time)
        cells = [f"{row[x] * 1e6:13.1f}" if x in row else f"{'-':>13}" for x in chosen]
        own = row.pop("graphc", None)
        has_failed |= own is None and "graphc" in chosen
        if own and row:
            leads.append(min(row.values()) / own)
            read = sum(x.nbytes for x in (*work.inputs, *work.weights))
            cells += [f"{leads[-1]:5.2f}x", f"{read / own / 1e9:8.0f} read"]
        print(f"{name:24}", *cells, flush=True)
    if leads:
        print(f"lead over the best peer of each row: {statistics.geometric_mean(leads):.2f}x")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
