"""Nothing that counts on a check of sizes runs before it."""

import numpy as np
import pytest

from graphc import compiler, ir
from graphc.backends.cpu.host import host_target
from graphc.passes.plan_memory import plan_memory
from tests.backend.native import run_native


def program():
    def build(x, y, labels):
        hidden = ir.exp(x)
        ir.check_indices(labels, 10)
        return [
            ir.reduce_sum(hidden, [0]),
            ir.reduce_max(hidden * ir.expect_shape(y, x.shape, "y"), [1]),
        ]

    n, m = ir.Symbol("n"), ir.Symbol("m")
    shapes = [(ir.F32, (n, 64)), (ir.F32, (m, 64)), (ir.I32, (3,))]
    return ir.trace(build, *(ir.TensorType(*shape) for shape in shapes))


def test_readers_stay_after_the_check():
    function = program()
    compiler.optimize(function, host_target(2))
    guard = next(at for at, node in enumerate(function.nodes) if "guards_sizes" in node.attributes)
    assert not any(function.parameters[1] in node.inputs for node in function.nodes[:guard])


def test_a_short_input_is_refused():
    arrays = np.ones((100000, 64), np.float32), np.ones((1, 64), np.float32), np.zeros(3, np.int32)
    with pytest.raises(ir.CheckError, match=r"y must have shape \[100000,64\]"):
        run_native(program(), *arrays)


def shrinking(x, limit):
    (rest,) = ir.while_loop(
        lambda x: ir.from_size(x.size) > limit,
        lambda x: [ir.slice_axis(x, 0, 0, x.size // 2) + 1],
        [x],
    )
    return rest


@pytest.mark.parametrize("make", [lambda x, limit: x * 2, shrinking])
@pytest.mark.parametrize("use", [lambda y: y, lambda y: ir.concat([y, y], 0) * 2])
def test_a_value_is_not_made_in_the_room_of_a_size_it_is_only_checked_to_have(make, use):
    types = ir.TensorType(ir.F32, (ir.Symbol(),)), ir.TensorType(ir.I64, ())
    function = ir.trace(lambda x, limit: [use(ir.expect_shape(make(x, limit), [4], "y"))], *types)
    compiler.optimize(function, host_target(1))
    plan = plan_memory(function)
    assert all(
        b.kind == "growing" for x, b in plan.buffers.items() if x.node and not x.type.is_static
    )
