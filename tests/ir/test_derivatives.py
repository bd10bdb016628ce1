"""Every primitive's gradient, and that gradient's gradient, against finite differences."""

import numpy as np
import pytest

from graphc import ir
from graphc.ir import sizes
from graphc.ir.reductions import COMBINERS
from graphc.ir.verifier import verify

STEP = 1e-6


def integers(*items):
    return ir.constant(items, ir.I32)


def positive(x):
    return x * x + 0.5


def with_zeros(x, *places):
    """Zero at these flat positions, though it changes with x there."""
    return x - ir.constant(
        np.where(np.isin(np.arange(12), places).reshape(3, 4), samples([(3, 4)])[0], 0)
    )


def windows(x, width, stride, dilation):
    count = sizes.maximum(sizes.ceil_div(x.shape[0] - (width - 1) * dilation, stride), 0)
    return ir.window(x, 0, count, width, stride, dilation)


def growing(x, y):
    return ir.repeat(3, lambda trip, z: [ir.concat([ir.sin(z), x * y], 0)], [x])[0]


def nested_loops(x, y):
    def outer(trip, z):
        return ir.repeat(trip + 1, lambda _, w: [ir.tanh(ir.matmul(w, y))], [z + x])

    return ir.repeat(2, outer, [x])[0]


def branching(flag):
    return lambda x, y: ir.cond(
        ir.constant(flag), lambda: [x * y], lambda: [ir.concat([ir.sin(x), x], 0)]
    )[0]


# A function, then the shapes of its operands. Equal numbers become one symbol.
CASES = {
    **{
        name: (ir.PRIMITIVES[name], (3, 4))
        for name in "neg abs exp expm1 tanh logistic sin cos erf erfc".split()  # noqa: SIM905
    },
    **{f.name: (lambda x, f=f: f(positive(x)), (3, 4)) for f in (ir.sqrt, ir.log, ir.log1p)},
    **{
        f"{f.name} {shape}": (f, (3, 4), shape)
        for f in (ir.add, ir.sub, ir.mul, ir.div, ir.floor_mod, ir.maximum, ir.minimum, ir.atan2)
        for shape in [(3, 4), (), (3, 1)]
    },
    "pow": (lambda x, y: ir.pow(positive(x), y), (3, 4), (3, 4)),
    "pow of negatives": (lambda x: ir.pow(x, 3), (3, 4)),
    "select": (lambda x, y: ir.select(x < 0, x, y), (3, 4), ()),
    "store": (ir.STORE.emit, (3,)),
    "reshape": (lambda x: ir.reshape(x, [x.shape[1], 1, x.shape[0]]), (3, 4)),
    "assume_shape": (lambda x: ir.expect_shape(x, [3, x.shape[1]], "x"), (3, 4)),
    "broadcast": (lambda x: ir.broadcast_to(x, [2, 3, 5]), (3, 1)),
    "broadcast to nothing": (lambda x: ir.broadcast_to(x, [3, 0]), (3, 1)),
    "transpose": (lambda x: ir.transpose(x, [1, 2, 0]), (2, 3, 4)),
    "slice": (lambda x: ir.slice(x, [1, x.shape[1] - 2], [2, x.shape[1] // 3], [2, -3]), (5, 7)),
    "empty slice": (lambda x: ir.slice(x, [2], [x.shape[0] - 5], [-2]), (5,)),
    "pad": (lambda x, fill: ir.pad(x, [1, 0], [x.shape[1], 2], fill, [0, 2]), (2, 3), ()),
    "pad of nothing": (lambda x, fill: ir.pad(x, [1], [2], fill, [2]), (0,), ()),
    "concat": (lambda x, y, z: ir.concat([x, y, z, x], 1), (2, 3), (2, 0), (2, 4)),
    "diagonal": (lambda x: ir.diagonal(x, 0, 2), (3, 2, 3)),
    **{
        f"window {settings} of {size}": (lambda x, s=settings: windows(x, *s), (size, 2))
        for settings in [
            (3, 1, 1),
            (3, 2, 1),
            (2, 2, 1),
            (2, 3, 1),
            (1, 2, 2),
            (3, 2, 2),
            (2, 3, 3),
        ]
        for size in (1, 8, 9)
    },
    **{
        f"reduce {combine} {axes}": (lambda x, c=combine, a=axes: ir.reduce(x, c, a), (2, 3, 2))
        for combine in COMBINERS
        for axes in [(1,), (0, 2), (0, 1, 2)]
    },
    **{
        f"dot {spec}": (lambda x, y, spec=spec: ir.dot(x, y, spec), *shapes)
        for spec, *shapes in [
            ("mk,kn->mn", (2, 3), (3, 4)),
            ("kbm,nkb->nbm", (3, 2, 4), (1, 3, 2)),
            ("a,b->ba", (2,), (3,)),
            ("ab,ba->", (2, 3), (3, 2)),
            (",a->a", (), (3,)),
        ]
    },
    **{
        f"scan {c} {flags}": (lambda x, c=c, flags=flags: ir.cumulative(x, c, 1, *flags), (3, 4))
        for c in ("add", "mul")
        for flags in [(False, False), (True, True)]
    },
    "gather": (lambda x: ir.gather(x, [integers(2, 0, 2, 7), integers(1, -1, 1, 0)]), (3, 4, 2)),
    "take": (lambda x: ir.take(x, integers(3, 3, 0), 1), (3, 4)),
    "scatter set": (lambda x, y: ir.scatter(x, [integers(2, 9, 0)], y), (4, 2), (3, 2)),
    **{
        f"scatter {c}": (lambda x, y, c=c: ir.scatter(x, [integers(2, 9, 2)], y, c), (4, 2), (3, 2))
        for c in COMBINERS
    },
    "if taken": (branching(True), (3,), (3,)),
    "if not taken": (branching(False), (3,), (3,)),
    "while without trips": (lambda x: ir.repeat(0, lambda trip, y: [y * x], [x])[0], (3,)),
    "while that grows": (growing, (2,), ()),
    "while nested": (nested_loops, (2, 3), (3, 3)),
}
ZEROS = {
    "reduce": lambda x: ir.reduce(x, "mul", [1]),
    "scan": lambda x: ir.cumulative(x, "mul", 1),
    "scatter": lambda x: ir.scatter(ir.zeros_like(x) + 2, [integers(0, 0, 1)], x, "mul"),
}


def samples(shapes):
    rng = np.random.default_rng(0)
    return [np.asarray(rng.uniform(0.3, 1.5, s) * rng.choice([-1, 1], s)) for s in shapes]


def mixed(x):
    """A scalar that depends on each element in a different way, and not linearly."""
    flat = ir.flatten(x)
    return ir.reduce_sum(ir.sin(flat + ir.iota(flat.shape, 0, ir.F64)))


def gradients(y, inputs):
    found = ir.gradients([y], [ir.constant(1.0)], inputs)
    return [ir.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


def types_of(shapes, symbolic):
    symbols = {size: ir.Symbol() if symbolic else size for shape in shapes for size in shape}
    return [ir.TensorType(ir.F64, tuple(symbols[size] for size in shape)) for shape in shapes]


def assert_differentiates(function, shapes, order, symbolic):
    def body(*inputs):
        y = mixed(function(*inputs))
        if order == 2:
            y = sum(map(mixed, gradients(y, inputs)))
        return [y, *gradients(y, inputs)]

    program = ir.trace(body, *types_of(shapes, symbolic))
    ir.erase_custom_derivatives(program)
    verify(program)
    point = samples(shapes)
    rng = np.random.default_rng(1)
    for at, grad in enumerate(ir.interpret(program, *point)[1:]):
        assert grad.shape == point[at].shape
        for direction in rng.normal(size=(2, *grad.shape)):
            moved = [np.asarray(point[at] + sign * STEP * direction) for sign in (1, -1)]
            ahead, behind = (ir.interpret(program, *ir.replaced(point, at, x))[0] for x in moved)
            slope = (ahead - behind) / (2 * STEP)
            np.testing.assert_allclose((grad * direction).sum(), slope, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "symbolic"])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_gradients_are_slopes(name, order, symbolic):
    function, *shapes = CASES[name]
    assert_differentiates(function, shapes, order, symbolic)


@pytest.mark.parametrize("places", [(1,), (1, 2, 5)], ids=str)
@pytest.mark.parametrize("name", ZEROS)
def test_products_that_hold_zeros(name, places):
    assert_differentiates(lambda x: ZEROS[name](with_zeros(x, *places)), [(3, 4)], 1, False)


def test_conversions_pass_the_gradient_on():
    def body(x):
        return gradients(ir.convert(ir.reduce_sum(ir.convert(x, ir.F32) * 3), ir.F64), [x])

    (grad,) = ir.interpret(ir.trace(body, ir.TensorType(ir.F64, (2,))), np.ones(2))
    assert (grad.dtype, grad.tolist()) == (ir.F64, [3, 3])


def test_the_cases_cover_every_real_primitive_that_has_a_gradient():
    covered = {"convert", "custom_derivative", "complex", "real", "imag"}
    for function, *shapes in CASES.values():
        types = types_of(shapes, symbolic=True)
        program = ir.trace(lambda *inputs, f=function: [f(*inputs)], *types)
        covered.update(node.primitive.name for node in program.walk())
    assert {name for name, primitive in ir.PRIMITIVES.items() if primitive.vjp} <= covered
