import os
import tempfile

import pytest

import graphc
from graphc import compiler, trail
from tests.interpreted import Interpreted
from tests.round_trips import RoundTrips

compiler.verify_passes = True
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# To tell a fault in a lowering from one in the compiler.
if os.environ.get("GRAPHC_TEST_INTERPRETER"):
    compiler.compile_function = Interpreted


def pytest_configure(config):
    """Tests, and the processes that they start, keep out of the user's compile cache."""
    folder = tempfile.TemporaryDirectory(prefix="graphc-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ["XDG_CACHE_HOME"] = folder.name


@pytest.fixture(autouse=True)
def fresh_graph():
    watchers = [RoundTrips()] if os.environ.get("GRAPHC_TEST_ROUND_TRIPS") else []
    with graphc.Graph().as_default() as graph, trail.watching(*watchers):
        yield graph


@pytest.fixture
def sess(fresh_graph):
    with graphc.Session() as session:
        yield session
