"""The loop that times one engine's calls."""

import statistics
import time


def median_seconds(call, seconds, at_least=3):
    """The median time of a call, among those that start within `seconds`, or `at_least` so many."""
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < at_least:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
