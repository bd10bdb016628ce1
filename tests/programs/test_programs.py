import sys

import numpy as np
import pytest

from tests.programs.catalogue import SHORT_RUNS, recorded, short_run


@pytest.mark.parametrize("name", SHORT_RUNS)
def test_losses_follow_tensorflows(name):
    got, want = short_run([sys.executable, "-m", "graphc.cli", "run"], name), recorded()[name]
    assert list(map(len, got)) == list(map(len, want)) and len(want) > 5
    np.testing.assert_allclose(np.concatenate(got), np.concatenate(want), rtol=2e-3, atol=1e-3)
