"""The steps of random programs. Each makes a value from `x`, with the help of a `Generator`."""

import numpy as np

from graphc import ir
from graphc.ir import sizes
from graphc.ir.reductions import COMBINERS, LABELS

STEPS = []


def step(weight, dtypes=ir.ANY, rank=0, keeps_type=False, nests=False):
    """Registers a step for operands of these dtypes and at least this rank."""

    def register(function):
        function.weight, function.keeps_type, function.nests = weight, keeps_type, nests
        function.accepts = lambda x: x.dtype in dtypes and x.rank >= rank
        STEPS.append(function)
        return function

    return register


def positive(x):
    return x * x + 0.5


@step(8, ir.FLOATS, keeps_type=True)
def smooth_function(g, x):
    if g.chance(0.25):
        return g.choice([ir.sqrt, ir.log, ir.log1p])(positive(x))
    names = "neg abs exp expm1 tanh logistic sin cos erf erfc"
    return ir.PRIMITIVES[g.choice(names.split())](x)


@step(12, ir.REALS, keeps_type=True)
def arithmetic(g, x):
    function = g.choice([ir.add, ir.add, ir.sub, ir.mul, ir.mul, ir.maximum, ir.minimum])
    return function(*g.shuffled([x, g.broadcastable(x)]))


@step(2, ir.FLOATS, keeps_type=True)
def quotient_or_power(g, x):
    base = positive(g.broadcastable(x))
    return g.choice([ir.div, ir.atan2, lambda a, b: ir.pow(b, ir.tanh(a))])(x, base)


@step(2, ir.FLOATS, keeps_type=True)
def rounding(g, x):
    remainder = lambda x: x % g.choice([0.75, -1.5, 2.0])  # noqa: E731
    return g.choice([ir.floor, ir.ceil, ir.round, ir.sign, remainder])(x)


@step(8, ir.INTEGERS, keeps_type=True)
def integer_function(g, x):
    if g.chance(0.2):
        return g.choice([ir.neg, ir.abs, ir.sign])(x)
    return g.choice([ir.floor_div, ir.floor_mod, ir.shift_left, ir.shift_right])(
        x, g.broadcastable(x)
    )


@step(4, ir.BITS, keeps_type=True)
def logic(g, x):
    function = g.choice([ir.and_, ir.or_, ir.xor, ir.maximum, ir.minimum])
    return ~x if g.chance(0.2) else function(x, g.broadcastable(x))


@step(2)
def comparison(g, x):
    ordering = [ir.less, ir.less_equal] * (x.dtype != ir.BOOL)
    return g.choice([ir.equal, ir.not_equal, *ordering])(x, g.broadcastable(x))


@step(3, keeps_type=True)
def selection(g, x):
    condition = comparison(g, x) if g.chance(0.5) else g.broadcastable(x, ir.BOOL)
    return ir.select(condition, *g.shuffled([x, g.broadcastable(x)]))


@step(4)
def conversion(g, x):
    dtype = g.dtype()
    if x.dtype in ir.FLOATS and dtype in ir.UNSIGNED:
        x = ir.abs(x)
    return ir.convert(x, dtype)


@step(1, ir.REALS)
def reinterpretation(g, x):
    options = [d for d in g.DTYPES if d in ir.REALS and d.itemsize == x.dtype.itemsize]
    return ir.bitcast(x, g.choice(options))


@step(0.5, rank=1)
def random_bits(g, x):
    position = ir.iota(x.shape, g.axis(x), ir.U64)
    return ir.random_bits(position, g.tensor(ir.U64, ()), g.broadcastable(x, ir.U64))


@step(1, ir.REALS, rank=1, keeps_type=True)
def positions_and_sizes(g, x):
    axis = g.axis(x)
    other = ir.iota(x.shape, axis) if g.chance(0.7) else ir.from_size(x.shape[axis])
    return x + ir.convert(other % g.choice([2, 5, 7]), x.dtype)


@step(5, rank=2)
def transposition(g, x):
    return ir.transpose(x, g.shuffled(range(x.rank)))


@step(5)
def reshaping(g, x):
    """Factor the sizes, perhaps reorder the factors, and group them anew."""
    factors = [1] * g.chance(0.3)
    for size in x.shape:
        divisors = [d for d in (2, 3, 4, 5, 8, 16) if size % d == 0]
        divisor = g.choice(divisors) if divisors else 1
        factors += [size // divisor, divisor] if divisor > 1 else [size]
    shape = []
    for factor in g.shuffled(factors) if g.chance(0.3) else factors:
        if len(shape) >= 4 or (shape and g.chance(0.4)):
            factor *= shape.pop()
        shape.append(factor)
    return ir.reshape(x, shape)


@step(4, rank=1)
def slicing(g, x):
    for axis in g.axes(x):
        size, stride = x.shape[axis], g.choice([1, 1, 1, 2, 3])
        if not isinstance(size, int) or size > 3:
            first = sizes.minimum(g.choice([0, 1, 3]), size)
            count = sizes.maximum(sizes.ceil_div(size - first - g.choice([0, 1]), stride), 0)
            x = ir.slice_axis(x, axis, first, count, stride)
    return x


@step(2, rank=1, keeps_type=True)
def reversal(g, x):
    return ir.reverse(x, g.axes(x))


@step(1.5, rank=1)
def slicing_at_run_time(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    wanted = ir.to_integer(g.tensor(ir.I32, ()))
    if g.chance(0.5):
        return ir.slice_axis(x, axis, 0, sizes.clamp(size - wanted, 0, size))
    count = sizes.minimum(g.choice([1, 2, 16]), size)
    return ir.slice_axis(x, axis, sizes.clamp(wanted, 0, size - count), count)


@step(3, rank=1)
def padding(g, x):
    low, high = ([g.choice([0, 0, 1, 2, 5]) for _ in x.shape] for _ in range(2))
    interior = [g.choice([0, 0, 0, 0, 1, 2]) for _ in x.shape]
    return ir.pad(x, low, high, g.tensor(x.dtype, ()) if g.chance(0.5) else None, interior)


@step(3, rank=1)
def concatenation(g, x):
    axis = g.axis(x)
    extents = [g.choice([x.shape[axis], g.size()]) for _ in range(g.choice([1, 1, 2, 4]))]
    others = [g.tensor(x.dtype, ir.replaced(x.shape, axis, n)) for n in extents]
    return ir.concat(g.shuffled([x, *others]), axis)


@step(2)
def broadcasting(g, x):
    if x.rank < 4:
        x = ir.expand_dims(x, g.choice(range(x.rank + 1)))
    return ir.broadcast_to(x, [g.size() if size == 1 else size for size in x.shape])


@step(1, ir.REALS, rank=1, keeps_type=True)
def broadcasting_at_run_time(g, x):
    """Only the arguments tell whether the other operand's sizes are 1 or those of `x`."""
    if not g.is_feedable(x.shape):
        return x
    shape = [g.symbol(g.choice([1, g.actual(size)])) for size in x.shape]
    other = g.parameter(x.dtype, shape)
    return ir.expect_shape(x + other, x.shape, "the sum")


@step(1, rank=2)
def diagonal(g, x):
    first, second = sorted(g.shuffled(range(x.rank))[:2])
    size = sizes.minimum(x.shape[first], x.shape[second])
    square = ir.slice_axis(ir.slice_axis(x, first, 0, size), second, 0, size)
    return ir.diagonal(square, first, second)


def windows(g, x, axis):
    width, stride, dilation = g.choice([1, 2, 3, 3, 5]), g.choice([1, 1, 2, 3]), g.choice([1, 1, 2])
    reach = (width - 1) * dilation
    if g.chance(0.5) or not sizes.at_most(reach, x.shape[axis]):
        x = ir.pad_axis(x, axis, reach // 2, reach - reach // 2)
    return ir.window(
        x, axis, sizes.ceil_div(x.shape[axis] - reach, stride), width, stride, dilation
    )


@step(2, rank=1)
def pooling(g, x):
    axis = g.axis(x)
    x = windows(g, x, axis)
    return x if x.rank < 5 and g.chance(0.2) else ir.reduce(x, g.combiner(x), [axis + 1])


@step(4, ir.REALS, rank=3)
def convolution(g, x):
    """Channels come last. They are mixed, or else each has a filter of its own."""
    spatial = range(1, min(x.rank - 1, 3))
    labels, taps = list(LABELS[: x.rank]), "XY"[: len(spatial)]
    result = "".join(labels)
    for axis in reversed(spatial):
        x = windows(g, x, axis)
        labels.insert(axis + 1, taps[axis - 1])
    extents = dict(zip(labels, x.shape, strict=True), Z=g.size())
    kernel = taps + labels[-1]
    if g.chance(0.8):
        kernel, result = kernel + "Z", result[:-1] + "Z"
    weights = g.tensor(x.dtype, [extents[label] for label in kernel])
    return ir.dot(x, weights, f"{''.join(labels)},{kernel}->{result}")


@step(6, rank=1)
def reduction(g, x):
    return ir.reduce(x, g.combiner(x), g.axes(x), keepdims=g.chance(0.3))


@step(2, ir.REALS, rank=1, keeps_type=True)
def reduction_spread_back(g, x):
    return x - ir.reduce(x, g.combiner(x), g.axes(x), keepdims=True)


@step(3, ir.FLOATS, rank=1, keeps_type=True)
def row_chain(g, x):
    """Softmax, its logarithm, or layer normalisation."""
    axes = [x.rank - 1 if g.chance(0.8) else g.axis(x)]
    if g.chance(0.3):
        count = ir.from_size(x.shape[axes[0]], x.dtype)
        centred = x - ir.reduce_sum(x, axes, keepdims=True) / count
        return centred / ir.sqrt(ir.reduce_sum(centred * centred, axes, True) / count + 0.25)
    shifted = x - ir.stop_gradient(ir.reduce_max(x, axes, keepdims=True))
    powers = ir.exp(shifted)
    total = ir.reduce_sum(powers, axes, keepdims=True)
    return powers / total if g.chance(0.7) else shifted - ir.log(total)


@step(5, ir.REALS)
def contraction(g, x):
    left = LABELS[: x.rank]
    roles = {label: g.choice(["batch", "summed", "summed", "own", "own"]) for label in left}
    kept = [label for label in left if roles[label] != "summed"]
    new = list("XY"[: min(g.choice([0, 1, 1, 1, 2]), max(4 - len(kept), 0))])
    right = "".join(g.shuffled([label for label in left if roles[label] != "own"] + new))
    extents = dict(zip(left, x.shape, strict=True), X=g.size(), Y=g.size())
    other = g.tensor(x.dtype, [extents[label] for label in right])
    (a, left), (b, right) = g.shuffled([(x, left), (other, right)])
    return ir.dot(a, b, f"{left},{right}->{''.join(g.shuffled(kept + new))}")


@step(5, ir.FLOATS, rank=2)
def dense_layer(g, x):
    units, transposed = g.size(), g.chance(0.3)
    weights = g.tensor(x.dtype, (x.shape[-1], units)[:: -1 if transposed else 1])
    y = ir.matmul(x, weights, transpose_b=transposed) + g.tensor(x.dtype, [units])
    return g.choice([ir.tanh, ir.logistic, lambda y: ir.maximum(y, 0), lambda y: y])(y)


@step(1.5, ir.INTEGERS | {ir.F32, ir.F64}, rank=1, keeps_type=True)
def scan(g, x):
    return ir.cumulative(x, g.combiner(x), g.axis(x), g.chance(0.3), g.chance(0.3))


@step(1.5, ir.REALS, rank=1)
def sorting(g, x):
    order = ir.argsort(x)
    return order if g.chance(0.5) else ir.take_along_last(x, order)


def indices(g, x):
    """For some leading axes. A few are out of range."""
    count = g.choice(range(1, x.rank + 1))
    shape = [g.size() for _ in range(min(g.choice([0, 1, 1, 2]), 4 - x.rank + count))]
    dtype = g.choice([ir.I32, ir.I32, ir.I64, ir.I64, ir.U8, ir.I16])
    return [g.indices(dtype, shape, size) for size in x.shape[:count]]


@step(3, rank=1)
def gathering(g, x):
    if g.chance(0.5):
        return ir.gather(x, indices(g, x))
    axis = g.axis(x)
    return ir.take(x, g.indices(ir.I32, [g.size()], x.shape[axis]), axis)


@step(3, rank=1, keeps_type=True)
def scattering(g, x):
    places = indices(g, x)
    updates = g.tensor(x.dtype, places[0].shape + x.shape[len(places) :])
    return ir.scatter(x, places, updates, g.choice(["set", g.combiner(x), g.combiner(x)]))


@step(0.5, keeps_type=True)
def storing(g, x):
    return ir.STORE.emit(x)


@step(0.5, rank=1, keeps_type=True)
def checking(g, x):
    ir.check_indices(ir.iota([x.shape[0]]), x.shape[0])
    return ir.reverse(x, [0])


@step(0.7, rank=1)
def host_call(g, x):
    if g.chance(0.5):
        return ir.host_call("flip", HOST_FUNCTIONS["flip"], [x], [x.type], g.chance(0.5))[0]
    halved = (x.dtype, (None, *x.shape[1:]))
    return ir.host_call("halve", HOST_FUNCTIONS["halve"], [x], [halved])[0]


HOST_FUNCTIONS = {"flip": lambda x: [x[::-1]], "halve": lambda x: [x[::2]]}


@step(2.5, nests=True, keeps_type=True)
def branch(g, x):
    arm = lambda: g.shuffled([g.chain(x, keeps_type=True), x])  # noqa: E731
    a, b = ir.cond(g.tensor(ir.BOOL, ()), arm, arm)
    return ir.maximum(a, b) if g.chance(0.5) else a


@step(1, rank=1, nests=True)
def ragged_branch(g, x):
    return ir.cond(
        g.tensor(ir.BOOL, ()), lambda: [padding(g, x)], lambda: [g.chain(x, keeps_type=True)]
    )[0]


@step(3, nests=True, keeps_type=True)
def loop(g, x):
    """The carried values change places, which a loop must do through a copy."""

    def body(trip, a, b):
        return g.shuffled([g.chain(a, keeps_type=True), g.choice([a, b])])

    return ir.maximum(*ir.repeat(g.trips(), body, [x, g.tensor(x.dtype, x.shape)]))


@step(1.5, ir.REALS, rank=2, nests=True)
def recurrence(g, x):
    """Runs along the first axis, and keeps the last state or every one."""
    count = sizes.minimum(x.shape[0], 4)

    def body(trip, state, history):
        row = ir.gather(x, [trip]) if g.chance(0.5) else ir.index_axis(x, 0, ir.to_size(trip))
        state = g.chain(state + row, keeps_type=True)
        return [state, ir.scatter(history, [trip], state)]

    initial = [g.tensor(x.dtype, x.shape[1:]), ir.zeros((count, *x.shape[1:]), x.dtype)]
    return g.choice(ir.repeat(count, body, initial))


@step(1.5, rank=1, nests=True)
def growing_loop(g, x):
    axis, changes_all, order = g.axis(x), g.chance(0.3), g.choice([1, 1, -1])

    def body(trip, grown):
        piece = g.chain(x, keeps_type=True)
        grown = ir.reverse(grown, [axis]) if changes_all else grown
        return [ir.concat([grown, piece][::order], axis)]

    start = x if g.chance(0.5) else ir.zeros(ir.replaced(x.shape, axis, 0), x.dtype)
    return ir.repeat(g.trips(), body, [start])[0]


@step(7, ir.FLOATS, nests=True)
def gradient(g, x):
    x = ir.stand_in(x, x)  # Paths through earlier steps do not count.
    y = g.chain(x)
    if y.dtype not in ir.FLOATS:
        return y
    try:
        (grad,) = ir.gradients([y], [g.tensor(y.dtype, y.shape)], [x], stop=[x])
    except NotImplementedError:
        return y
    return y if grad is None else grad


def combiners(dtype):
    return ["maximum", "minimum"] if dtype == ir.BOOL else [*COMBINERS, "add", "add", "maximum"]


def sample(rng, dtype, shape):
    """Small numbers. Half of the float arrays hold eighths only, whose sums are exact."""
    if dtype == ir.BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in ir.INTEGERS:
        is_wide = rng.random() < 0.15
        low, high = ir.types.limits(dtype) if is_wide else (-9 * (dtype in ir.SIGNED), 9)
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    values = rng.uniform(-1.5, 1.5, shape)
    return np.asarray(np.round(values * 8) / 8 + 0 if rng.random() < 0.6 else values).astype(dtype)
