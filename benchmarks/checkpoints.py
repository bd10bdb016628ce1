"""Saving, restoring and monitored steps, beside TensorFlow: `python benchmarks/checkpoints.py`.

Files go to the temporary folder and stay in the system's cache. Each time is the best of three.
"""

import argparse
import functools
import os
import tempfile
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow.compat.v1 as tensorflow

import graphc

STEPS = 2000


def seconds_of(clock, action):
    start = clock()
    action()
    return clock() - start


def saving(tf, folder, timed, count, size):
    for _ in range(count):
        tf.Variable(tf.fill([size], 0.5))
    saver, path = tf.train.Saver(), f"{folder}/model"

    def save(session):
        tf.train.remove_checkpoint(path)
        return timed(lambda: saver.save(session, path))

    def restore(session):
        return timed(lambda: saver.restore(session, path))

    def restore_afresh():
        with tf.Session() as session:
            return restore(session)

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return {
            "save": min(save(session) for _ in range(3)),
            "restore": min(restore(session) for _ in range(3)),
            "restore, new session": min(restore_afresh() for _ in range(3)),
        }


def monitored(tf, folder, timed):
    w = tf.Variable(tf.ones([32, 32]))
    loss = tf.reduce_mean(tf.square(w @ w))
    tf.summary.scalar("loss", loss)
    tf.summary.histogram("w", w)
    step = tf.train.get_or_create_global_step()
    train = tf.train.GradientDescentOptimizer(1e-4).minimize(loss, step)
    hooks = [tf.train.StopAtStepHook(10**9), tf.train.NanTensorHook(loss)]
    with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=hooks) as session:
        times = [timed(lambda: [session.run(train) for _ in range(STEPS)]) for _ in range(3)]
    return {f"{STEPS} steps": min(times)}


def measure(tf, clock, workload, *arguments):
    with tf.Graph().as_default(), tempfile.TemporaryDirectory() as folder:
        return workload(tf, folder, functools.partial(seconds_of, clock), *arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="the size of the large model")
    parser.add_argument("--cpu-time", action="store_true", help="measure the process's CPU time")
    arguments = parser.parse_args()
    megabytes = arguments.megabytes
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    tensorflow.disable_v2_behavior()
    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    workloads = {
        "10 variables of 4 kB": (saving, 10, 1024),
        "500 variables of 4 kB": (saving, 500, 1024),
        f"16 variables, {megabytes} MB": (saving, 16, megabytes << 14),
        "monitored training": (monitored,),
    }
    print(f"{'':48}{'graphc ms':>11}{'TensorFlow ms':>15}{'ratio':>8}")
    for name, workload in workloads.items():
        ours, theirs = (measure(tf, clock, *workload) for tf in (graphc, tensorflow))
        for key, seconds in ours.items():
            label, other = f"{name}: {key}", theirs[key]
            print(f"{label:48}{seconds * 1e3:11.1f}{other * 1e3:15.1f}{other / seconds:7.1f}x")


if __name__ == "__main__":
    main()
