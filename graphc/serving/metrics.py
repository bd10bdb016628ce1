"""What the Prometheus endpoint shows."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

import prometheus_client
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from graphc.serving.messages import CODES
from graphc.serving.repository import Repository
from graphc.serving.scheduler import Scheduler

CONTENT_TYPE = prometheus_client.CONTENT_TYPE_LATEST
_BOUNDS = [float(f"{digit}e{power}") for power in range(-4, 2) for digit in (1, 2.5, 5)]


class Metrics(Collector):
    """Only the event loop's thread counts, so it needs none of the library's locks."""

    def __init__(self, repository: Repository, scheduler: Scheduler) -> None:
        self._repository, self._scheduler = repository, scheduler
        # By labels: the count in each bucket and beyond the last, then the sum.
        self._requests: dict[tuple[str, str, str, int], list[float]] = defaultdict(
            lambda: [0] * (len(_BOUNDS) + 2)
        )
        self._registry = prometheus_client.CollectorRegistry()
        self._registry.register(self)
        prometheus_client.ProcessCollector(registry=self._registry)

    def count(self, model: str, api: str, protocol: str, code: int, seconds: float) -> None:
        # Clients must not be able to make up labels.
        known = model if model in self._repository.models else ""
        counts = self._requests[known, api, protocol, code]
        counts[bisect.bisect_left(_BOUNDS, seconds)] += 1
        counts[-1] += seconds

    def page(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        requests = HistogramMetricFamily(
            "graphc_request_seconds",
            "The time from a request's arrival to its answer.",
            labels=["model", "api", "protocol", "status"],
        )
        for (*labels, code), (*counts, total) in self._requests.items():
            buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True)
            requests.add_metric([*labels, CODES[code]], list(buckets), total)
        yield requests
        versions = GaugeMetricFamily(
            "graphc_model_version",
            "One for each version, in its present state.",
            labels=["model", "version", "state", "status"],
        )
        for name, model in self._repository.models.items():
            for number, status in model.statuses.items():
                versions.add_metric([name, str(number), status.state, CODES[status.code]], 1)
        yield versions
        scheduler = self._scheduler
        yield GaugeMetricFamily(
            "graphc_queued_requests",
            "Requests that wait for a thread, or run on one.",
            scheduler.queued,
        )
        yield CounterMetricFamily("graphc_batches", "Runs on threads.", scheduler.runs)
        yield CounterMetricFamily(
            "graphc_batched_requests", "Requests that those runs answered.", scheduler.answered
        )
