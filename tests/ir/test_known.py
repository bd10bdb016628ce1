"""What the builder follows of small integer tensors."""

import numpy as np
import pytest

from graphc import ir
from graphc.ir.verifier import verify

n = ir.Symbol("n")


def test_a_shape_keeps_its_symbols_through_arithmetic():
    with ir.building(ir.Region()):
        shape = ir.from_sizes([n, 3], ir.I32)
        assert ir.to_shape(ir.reverse(shape, [0]) * 2) == (6, 2 * n)
        assert ir.to_size(ir.reduce(shape, "mul")) == 3 * n


def test_one_value_gets_one_symbol():
    with ir.building(region := ir.Region()):
        count = ir.Value(ir.TensorType(ir.I64, ()))
        assert ir.to_integer(count + 1) != ir.to_integer(count) == ir.to_integer(count)
    assert sum(node.primitive is ir.BIND for node in region.nodes) == 2


def test_a_symbol_is_forgotten_with_its_region():
    def body(flag, count):
        def arm():
            return [ir.iota([ir.to_size(count)])]

        return [*ir.cond(flag, arm, arm), *arm()]

    function = ir.trace(body, ir.TensorType(ir.BOOL, ()), ir.TensorType(ir.I64, ()))
    verify(function)
    results = ir.interpret(function, np.array(False), np.array(2))
    assert [x.tolist() for x in results] == [[0, 1], [0, 1]]


def test_narrow_integers_still_wrap_around():
    def body(x):
        ir.to_integer(x)
        return [ir.from_size(ir.to_integer(x + 200))]

    function = ir.trace(body, ir.TensorType(ir.U8, ()))
    assert ir.interpret(function, np.array(100, np.uint8)) == [44]


def test_a_rank_cannot_wait_for_run_time():
    with ir.building(ir.Region()), pytest.raises(ir.NotConstantError):
        ir.to_constant(ir.from_size(n))
