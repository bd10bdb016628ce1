"""The loop that times one engine's calls. It also runs on TensorFlow 1.15's Python 3.7."""

import statistics
import time


def clock_for(threads):
    """One thread is timed by the CPU time that it takes, which a busy machine disturbs less."""
    return time.process_time if threads == 1 else time.perf_counter


def median_seconds(call, seconds, at_least=3, clock=time.perf_counter):
    """The median time of a call, among those that start within `seconds`, or `at_least` so many."""
    times, end = [], clock() + seconds
    while len(times) < at_least or clock() < end:
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)
