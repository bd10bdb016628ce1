"""A pytest plugin that sends every session to a GPU, so that the other tests check the back end.

    pytest -p tests.gpu.everywhere tests/math ../shared/traps [--sample 50] [--ptxas]

The GPU is emulated, unless GRAPHC_TEST_HARDWARE is set.
"""

import dataclasses
import os
import zlib

import pytest

from graphc.api import Compiled
from graphc.graph.placement import Placer
from tests.gpu import fake_driver

# The blocks that the emulator runs for one test before it gives that test up.
BLOCKS = 20_000


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, help="run only this many tests, always the same ones")
    parser.addoption("--ptxas", action="store_true", help="assemble every kernel too")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # Those run in processes of their own, and so on the CPU.
    kept = [x for x in items if not x.get_closest_marker("isolated")]
    chosen = set(sorted(kept, key=lambda x: zlib.crc32(x.name.encode()))[: config.option.sample])
    items[:] = [x for x in kept if x in chosen]


@pytest.fixture(autouse=True)
def on_a_gpu(request):
    with pytest.MonkeyPatch.context() as patch:
        of = Placer.of
        patch.setattr(Placer, "of", lambda config: dataclasses.replace(of(config), device="cuda"))
        # What tests read in dumps and reports is about the CPU's code.
        patch.setattr(Compiled, "is_for_gpu", False)
        if not os.environ.get("GRAPHC_TEST_HARDWARE"):
            fake_driver.install(patch, assembles=request.config.option.ptxas, blocks=BLOCKS)
        yield
