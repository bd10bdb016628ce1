"""Input pipelines beside TensorFlow's: `python -m benchmarks.input [WORD...] [--cpu-time]`.

Each program runs unchanged on both. Its first steps are not timed, so neither is compiling.
"""

import argparse
import os
import tempfile
import time
from functools import partial

import graphc
from benchmarks.pipelines import PROGRAMS, write_files


def measure(tf, build, files, clock):
    with tf.Graph().as_default(), tf.Session() as session:
        fetches, steps = build(tf, files)
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        session.run(tf.get_collection("iterators"))
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        step = partial(fetches, session) if callable(fetches) else partial(session.run, fetches)
        for _ in range(20):
            step()
        start = clock()
        for _ in range(steps):
            step()
        seconds = clock() - start
        coordinator.request_stop()
        coordinator.join(threads)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run the programs named with these")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--cpu-time", action="store_true", help="measure the process's CPU time")
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow.compat.v1 as tensorflow

    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print(f"{'':36}{'graphc':>10}{'TensorFlow':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(folder, arguments.records)
        for name, build in PROGRAMS.items():
            if any(word in name for word in arguments.words):
                ours, theirs = (measure(tf, build, files, clock) for tf in (graphc, tensorflow))
                print(f"{name:36}{ours:9.3f}s{theirs:11.3f}s{theirs / ours:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
