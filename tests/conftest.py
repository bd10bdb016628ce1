import pytest

import graphc


@pytest.fixture(autouse=True)
def fresh_graph():
    with graphc.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def sess(fresh_graph):
    with graphc.Session() as session:
        yield session
