"""What the flags of `graphc serve` set, under the flags' names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    # None is for no such API, and zero for any free port.
    port: int | None = 8500
    rest_api_port: int | None = 8501
    rest_api_timeout_in_ms: int = 30_000
    metrics_path: str | None = "/monitoring/prometheus/metrics"
    drain_seconds: float = 30

    model_config_file: Path | None = None
    model_config_file_poll_wait_seconds: float = 0
    file_system_poll_wait_seconds: float = 1
    allow_version_labels_for_unavailable_models: bool = False
    # For files without signatures: tensors to feed and to fetch, in place of the file's own.
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    saved_model_tags: str | None = None
    enable_model_warmup: bool = True
    allow_files: bool = False

    tensorflow_intra_op_parallelism: int = 0
    enable_batching: bool = True
    max_batch_size: int = 128
    num_batch_threads: int = 2
    max_request_bytes: int = 64 << 20
    max_queued_requests: int = 1024

    @property
    def max_queued_bytes(self) -> int:
        return 8 * self.max_request_bytes
