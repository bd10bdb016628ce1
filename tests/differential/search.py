"""A long run: `python -m tests.differential --start N --minutes M`."""

import argparse
import faulthandler
import multiprocessing
import os
import sys
import time

SECONDS_FOR_ONE_PROGRAM = 60


def work(seed, side, failures, stop, deadline):
    from graphc import compiler
    from tests.differential.comparison import report
    from tests.differential.programs import random_program

    def announce(name):
        side.value = name.encode()
        faulthandler.dump_traceback_later(SECONDS_FOR_ONE_PROGRAM, exit=True)

    compiler.verify_passes = True
    while seed.value < stop and time.time() < deadline:
        announce("the generator")
        if found := report(random_program(seed.value), announce):
            print(f"--- seed {seed.value}\n{found}", flush=True)
            failures.value += 1
        seed.value += 1
        if seed.value % 100 == 0:
            print(f"reached seed {seed.value}", file=sys.stderr, flush=True)


def show(seed):
    from tests.differential.programs import random_program

    print(random_program(seed), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--count", type=int, default=10**9, help="the most programs to try")
    arguments = parser.parse_args()

    # Eigen's kernels are the ones that every build of TensorFlow has.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # The programs run in a child, which is replaced when it dies.
    context = multiprocessing.get_context("spawn")
    seed, failures = context.RawValue("q", arguments.start), context.RawValue("q", 0)
    side = context.RawArray("c", 32)
    began, stop, lost = time.time(), arguments.start + arguments.count, 0
    deadline = began + 60 * arguments.minutes

    def exit_code(target, *values):
        child = context.Process(target=target, args=values, daemon=True)
        child.start()
        child.join()
        return child.exitcode

    while code := exit_code(work, seed, side, failures, stop, deadline):
        if not side.value:
            raise SystemExit("The worker could not start.")
        print(f"--- seed {seed.value}: exit code {code} in {side.value.decode()}", flush=True)
        if side.value == b"graphc" or code > 0:
            failures.value += 1
        else:
            lost += 1
        if side.value != b"the generator":
            exit_code(show, seed.value)
        seed.value, side.value = seed.value + 1, b""
    print(
        f"{seed.value - arguments.start} programs in {(time.time() - began) / 60:.1f} minutes: "
        f"{failures.value} failures, and {lost} crashes of TensorFlow"
    )
    raise SystemExit(failures.value > 0)
