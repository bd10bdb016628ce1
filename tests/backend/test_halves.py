import numpy as np
import pytest

from graphc import ir
from tests.backend.native import run_native
from tests.backend.test_random_programs import ISAS


def converted(array, dtype):
    function = ir.trace(lambda x: [ir.convert(x, dtype)], ir.TensorType(array.dtype, array.shape))
    return run_native(function, array)[0]


@pytest.mark.parametrize("isa", ISAS)
def test_every_float16_and_every_tie_converts_as_in_numpy(isa, monkeypatch):
    monkeypatch.setenv("GRAPHC_ISA", isa)
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        wide = halves.astype(np.float32)
        ties = (wide[1:] + wide[:-1]) / 2
        floats = np.concatenate(
            [wide, ties, np.nextafter(ties, 0), np.float32([65520, 1e30, 1e-30])]
        )
        np.testing.assert_array_equal(converted(halves, ir.F32), wide)
        np.testing.assert_array_equal(converted(floats, ir.F16), floats.astype(np.float16))
