"""Whole TensorFlow 1 programs under `graphc run`, beside TensorFlow 1.15.

    python benchmarks/whole_programs.py --tensorflow PYTHON [--cpu-time] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. Each program runs once on each, unchanged and at
its default size, with an empty compile cache. A process's time includes start-up and compiling. A
step's time is the median between the program's own reports, so it includes the program's Python.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.programs.catalogue import SHORT_RUNS, path_of, short_run

REPORT = re.compile(r"(?:step|iter)\W+(\d+)", re.IGNORECASE)


def cpu_clock(process):
    """Linux gives each process a clock, whose number follows from its id."""
    return lambda: time.clock_gettime(~process.pid << 3 | 2)


def measure(interpreter, name, cpu_time):
    """The seconds of the whole process, and of one step."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as errors:
        environment = {**os.environ, "XDG_CACHE_HOME": cache, "PYTHONUNBUFFERED": "1"}
        command = [*interpreter, str(path_of(name))]
        start = 0 if cpu_time else time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process:
            clock = cpu_clock(process) if cpu_time else time.perf_counter
            reports = [(int(x[1]), clock()) for x in map(REPORT.search, process.stdout) if x]
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            whole = clock() - start
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{name} failed:\n{errors.read()}")
    return whole, statistics.median((u - t) / (j - i) for (i, t), (j, u) in pairwise(reports))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SHORT_RUNS))
    parser.add_argument("--tensorflow", metavar="PYTHON", required=True)
    parser.add_argument("--cpu-time", action="store_true", help="on one core, for a busy machine")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    # pip compiles the modules that it installs. A checkout gets its bytecode from a short run.
    bytecode = tempfile.TemporaryDirectory()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    graphc = [sys.executable, "-X", f"pycache_prefix={bytecode.name}", "-m", "graphc.cli", "run"]

    print(f"{'':10}{'whole process, s':^27}{'step, ms':^27}")
    print(f"{'':10}" + f"{'graphc':>9}{'1.15':>9}{'ratio':>9}" * 2)
    ratios = []
    for name in arguments.names or SHORT_RUNS:
        short_run(graphc, name)
        ours = measure(graphc, name, arguments.cpu_time)
        theirs = measure([arguments.tensorflow], name, arguments.cpu_time)
        ratios.append([y / x for x, y in zip(ours, theirs, strict=True)])
        cells = (
            f"{x * unit:9.2f}{y * unit:9.2f}{y / x:8.2f}x"
            for x, y, unit in zip(ours, theirs, (1, 1000), strict=True)
        )
        print(f"{name:10}" + "".join(cells), flush=True)
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"{'geomean':10}" + "".join(f"{x:26.2f}x" for x in means))


if __name__ == "__main__":
    main()
