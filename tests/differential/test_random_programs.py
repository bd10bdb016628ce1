import pytest

from tests.differential.comparison import report
from tests.differential.programs import random_program


@pytest.mark.parametrize("seed", range(120))
def test_agrees_with_tensorflow(seed):
    found = report(random_program(seed))
    assert found is None, found
