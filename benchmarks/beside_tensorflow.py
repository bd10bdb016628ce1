"""Timing the same graphs in graphc and in TensorFlow 1.15, which runs in a Python of its own."""

import argparse
import importlib
import json
import subprocess

import numpy as np
from timing import clock_for, median_seconds


def seconds(tf, model, threads):
    config = tf.ConfigProto(
        intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads
    )
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        fetch, feeds = model[0](tf, *model[1:])
        session.run(tf.global_variables_initializer())
        session.run(fetch, feeds)
        return median_seconds(lambda: session.run(fetch, feeds), 0.5, clock=clock_for(threads))


def main(models, script, description):
    """A model is a function and its arguments after `tf`. The function gives a fetch and its feeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", default=list(models))
    parser.add_argument("--tensorflow", help="a Python with TensorFlow 1.15")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--engine", default="graphc", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    tf = importlib.import_module(arguments.engine)
    own = [seconds(tf, models[name], arguments.threads) for name in arguments.names]
    if arguments.engine != "graphc":
        print(json.dumps(own))
        return
    peer = [np.nan] * len(own)
    if arguments.tensorflow:
        command = [
            arguments.tensorflow,
            script,
            "--engine=tensorflow",
            f"--threads={arguments.threads}",
        ]
        peer = json.loads(
            subprocess.check_output(command + arguments.names, stderr=subprocess.DEVNULL)
        )
    print(f"{'':20}{'graphc ms':>12}{'TF 1.15 ms':>12}{'ratio':>8}")
    for name, ours, theirs in zip(arguments.names, own, peer):  # noqa: B905
        print(f"{name:20}{ours * 1e3:12.2f}{theirs * 1e3:12.2f}{theirs / ours:8.1f}")
