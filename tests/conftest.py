import os

import pytest

import graphc
from graphc import compiler
from tests.interpreted import Interpreted

compiler.verify_passes = True
# To tell a fault in a lowering from one in the compiler.
if os.environ.get("GRAPHC_TEST_INTERPRETER"):
    compiler.compile_function = Interpreted


@pytest.fixture(autouse=True, scope="session")
def private_compile_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def fresh_graph():
    with graphc.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def sess(fresh_graph):
    with graphc.Session() as session:
        yield session
