"""A view's index map, which kernels use, picks the elements that its NumPy meaning does."""

import numpy as np
import pytest

from graphc import ir
from graphc.ir import sizes
from graphc.ir.interpreter import Run
from tests.ir.random_programs import random_program
from tests.ir.test_sizes import evaluate


class IndexingRun(Run):
    checked = 0

    def node(self, node, operands):
        if node.primitive.reindex is not None:
            self.compare(node, operands[0].shape)
        return super().node(node, operands)

    def compare(self, node, extents):
        positions = np.arange(np.prod(extents, dtype=int)).reshape(extents)
        attributes = {key: sizes.substitute(x, self.sizes) for key, x in node.attributes.items()}
        picked = np.asarray(node.primitive.numpy(positions, **attributes))
        index = [ir.Symbol("i", size) for size in node.result.shape]
        source = node.primitive.reindex(index, node.operands[0].shape, **node.attributes)
        for at in np.linspace(0, picked.size - 1, min(picked.size, 12), dtype=int):
            place = tuple(map(int, np.unravel_index(at, picked.shape)))
            point = self.sizes | dict(zip(index, place, strict=True))
            found = tuple(evaluate(size, point) for size in source)
            assert found == np.unravel_index(picked[place], extents), (node, source)
            self.checked += 1


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_index_maps_agree_with_numpy(first):
    run = IndexingRun()
    for seed in range(first, first + 100):
        function, arguments = random_program(seed)
        shapes = tuple(x.shape for x in function.parameters)
        run.define(function.parameters, arguments, sizes.symbols_in(shapes))
        run.region(function)
    assert run.checked > 1000


@pytest.mark.parametrize(
    "view",
    [
        lambda x: ir.slice_axis(x, 0, -2, 1),
        lambda x: ir.slice_axis(x, 0, 2, 2),
        lambda x: ir.slice_axis(x, 0, 3, 2, -1),
        lambda x: ir.pad_axis(x, 0, x.shape[0] - 7, 5),
        lambda x: ir.window(x, 0, 2, 3),
    ],
)
def test_the_interpreter_refuses_to_read_outside_a_tensor(view):
    function = ir.trace(lambda x: [view(x)], ir.TensorType(ir.F32, (ir.Symbol(),)))
    with pytest.raises((ir.ShapeError, IndexError)):
        ir.interpret(function, np.zeros(3, np.float32))
