"""The benchmark's workloads, at small sizes, give on a GPU what they do on the CPU."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

import graphc as tf

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    patch.delitem(sys.modules, "gpu", raising=False)
    benchmark = importlib.import_module("gpu")


@pytest.mark.parametrize("name", benchmark.WORKLOADS)
def test_matches_the_cpu(name, gpu):
    scale = 1 / 64 if name == "elementwise" else 1 / 8
    work = benchmark.WORKLOADS[name][1](benchmark.Scaled(scale))
    on_cpu, (on_gpu, fetch) = benchmark.engines.graph_engine(tf, work), benchmark.with_graphc(work)
    for _ in range(2):
        expected = on_cpu()
        np.testing.assert_allclose(fetch(on_gpu()), expected, 1e-3, 1e-4 * np.abs(expected).max())
