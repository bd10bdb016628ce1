#!/usr/bin/env python3
"""Time graphc beside its peers on the same work, in one run, and check that their results agree.

Each engine lives in its own process and the engines take turns, so noise falls on all alike.
Exits 1 where graphc fails, disagrees with the first engine, or misses --at-least.
"""

from __future__ import annotations

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from engines import ENGINES, Step
from timing import median_seconds
from workloads import WORKLOADS, Data

ROUNDS, ROUND_SECONDS, SETTLE_SECONDS, CHECKED_STEP = 3, 0.25, 0.1, 4
step: Step


def register(extra: Path | None) -> None:
    if extra:
        sys.path.append(str(extra.parent))
        importlib.import_module(extra.stem)


def start_worker(extra: Path | None) -> None:
    log = os.open(
        os.environ.get("YARDSTICK_LOG", os.devnull), os.O_WRONLY | os.O_APPEND | os.O_CREAT
    )
    os.dup2(log, 2)
    register(extra)


def prepare(engine: str, name: str, jitter: int) -> tuple[float, np.ndarray]:
    """Seconds of the first call, and the result a few calls on (so updates are checked too)."""
    global step
    step = ENGINES[engine](WORKLOADS[name][1](Data(jitter)))
    start = time.perf_counter()
    step()
    first = time.perf_counter() - start
    return first, [np.array(step()) for _ in range(CHECKED_STEP)][-1]


def one_round() -> float:
    seconds = median_seconds(step, ROUND_SECONDS)
    time.sleep(SETTLE_SECONDS)  # lets spinning worker threads go to sleep before the next engine
    return seconds


def measure(workers: dict[str, ProcessPoolExecutor], name: str, jitter: int) -> dict[str, dict]:
    row, expected = {}, None
    for engine, worker in workers.items():
        try:
            first, result = worker.submit(prepare, engine, name, jitter).result()
            expected = result if expected is None else expected
            np.testing.assert_allclose(result, expected, 2e-3, 2e-4 * np.abs(expected).max())
            row[engine] = {"first_call": first, "call": float("inf")}
        except NotImplementedError:
            continue
        except Exception as error:
            print(f"  {name} on {engine}: {' '.join(repr(error).split())[:200]}", file=sys.stderr)
    for _ in range(ROUNDS):
        for engine, cell in row.items():
            cell["call"] = min(cell["call"], workers[engine].submit(one_round).result())
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or groups (default: all)")
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--jitter", type=int, default=0, help="seed for other sizes")
    parser.add_argument("--extra", type=Path, help="a file that registers more workloads")
    parser.add_argument("--json", type=Path, help="write call and first-call seconds here")
    parser.add_argument("--at-least", type=float, help="geometric mean of the lead that must hold")
    parser.add_argument("--cache", type=Path, help="keep compiled code here between runs")
    args = parser.parse_args()
    register(args.extra)
    # A first call is timed with empty compile caches, unless the caller names a folder.
    scratch = tempfile.TemporaryDirectory()
    os.environ["XDG_CACHE_HOME"] = str(args.cache or scratch.name)
    spawn, engines = multiprocessing.get_context("spawn"), args.engines.split(",")
    workers = {e: ProcessPoolExecutor(1, spawn, start_worker, (args.extra,)) for e in engines}
    names = [
        n for n, (group, _) in WORKLOADS.items() if not args.names or {n, group} & {*args.names}
    ]
    print(f"{'microseconds a call':24}", *(f"{e:>13}" for e in engines), "  lead")
    rows, leads = {}, {}
    for name in names:
        row = rows[name] = measure(workers, name, args.jitter)
        peers = [cell["call"] for engine, cell in row.items() if engine != "graphc"]
        if peers and "graphc" in row:
            leads[name] = min(peers) / row["graphc"]["call"]
        cells = (f"{row[e]['call'] * 1e6:13.1f}" if e in row else f"{'-':>13}" for e in engines)
        print(f"{name:24}", *cells, f"{leads[name]:5.2f}x" if name in leads else "", flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    if "graphc" not in engines:
        return 0
    if not leads or len(leads) < len(names):
        print(f"graphc was compared on {len(leads)} of {len(names)} workloads")
        return 1
    mean, worst = statistics.geometric_mean(leads.values()), min(leads, key=leads.__getitem__)
    print(f"lead over the best peer of each row: {mean:.2f}x; worst {worst} {leads[worst]:.2f}x")
    return int(mean < (args.at_least or 0))


if __name__ == "__main__":
    sys.exit(main())
