"""What graphc costs beside its steps' time: import, memory, idle CPU, and too many threads."""

from __future__ import annotations

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from engines import ENGINES, graph_engine
from workloads import WORKLOADS, Data


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def import_seconds() -> float:
    program = "import time; t = time.perf_counter(); import graphc; print(time.perf_counter() - t)"
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(9)
    )


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def peak_memory(engine: str, name: str) -> tuple[float, float]:
    """The whole process's peak, and how far that is above its size after a trivial step."""
    ENGINES[engine](WORKLOADS["regression_step"][1](Data(0)))()
    work = WORKLOADS[name][1](Data(0))
    before = megabytes("VmRSS")
    step = ENGINES[engine](work)
    for _ in range(5):
        step()
    return megabytes("VmHWM"), megabytes("VmHWM") - before


def on_one_core(name: str, threads: int) -> tuple[float, float]:
    """Seconds a step with every thread on one core, and CPU seconds in the idle second after."""
    import graphc

    os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:1])
    config = graphc.ConfigProto(intra_op_parallelism_threads=threads)
    step = graph_engine(graphc, WORKLOADS[name][1](Data(0)), config=config)
    step()
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 1:
        step()
        count += 1
    time.sleep(0.1)
    used = time.process_time()
    time.sleep(1)
    return elapsed / count, time.process_time() - used


def main() -> None:
    print(f"import graphc: {import_seconds():.2f} s")
    for name in ("mlp_step", "cnn_step", "lstm_step", "pde_net_step", "embedding_step"):
        cells = (
            "{} {:.0f} MB (+{:.0f})".format(e, *in_new_process(peak_memory, e, name))
            for e in ("graphc", "torch")
        )
        print(f"peak memory of {name}:", ", ".join(cells))
    for name in ("small_mlp_step", "heat_stencil", "mlp_step", "lstm_step", "encoder_layer"):
        (alone, _), *crowded = (in_new_process(on_one_core, name, n) for n in (1, 2, 8))
        ratios = ", ".join(f"{seconds / alone:.2f}x" for seconds, _ in crowded)
        print(f"{name} with 2 and 8 threads on one core: {ratios}; idle CPU {crowded[-1][1]:.1%}")


if __name__ == "__main__":
    main()
