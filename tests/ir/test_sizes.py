"""Whatever the size algebra simplifies or proves holds for plain integers.

Kernels drop bounds checks on the strength of it.
"""

import itertools
import math
import operator
import random

import numpy as np
import pytest

from graphc.ir import sizes
from graphc.ir.sizes import Call, Symbol

n, m, s = Symbol("n"), Symbol("m"), Symbol("s", signed=True)
i, j, lane = Symbol("i", n), Symbol("j", n * m + 2), Symbol("lane", 4)
SYMBOLS = (n, m, s, i, j, lane)
SEEDS = range(20)

# How each is done on sizes, and on integers.
OPERATIONS = [
    *[(operator.add, operator.add)] * 3,
    (operator.sub, operator.sub),
    *[(operator.mul, operator.mul)] * 2,
    (sizes.floor_div, operator.floordiv),
    (sizes.floor_mod, operator.mod),
    (sizes.maximum, max),
    (sizes.minimum, min),
]
PLAIN = {
    "div": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "max": max,
    "min": min,
    "stretch": lambda *items: next((x for x in items if x != 1), 1),
}


def evaluate(size, point):
    """Without any of the algebra, as generated code does."""
    if isinstance(size, int):
        return size
    if isinstance(size, Symbol):
        return point[size]
    if isinstance(size, Call):
        return PLAIN[size.function](*(evaluate(x, point) for x in size.arguments))
    return sum(
        c * math.prod(evaluate(x, point) for x in atoms) for atoms, c in sizes.terms_of(size)
    )


def points(rng, used, count=25):
    """Values for the symbols, often at the ends of their ranges."""

    def below(limit):
        return rng.choice([0, limit - 1, rng.randrange(limit)])

    for _ in range(count):
        point = {n: max(below(rng.choice([3, 40])), i in used), m: below(rng.choice([3, 9]))}
        point |= {s: below(41) - 20, i: below(max(point[n], 1)), lane: below(4)}
        yield point | {j: below(point[n] * point[m] + 2)}


def random_size(rng, depth, used):
    """A size, and a function that computes what it was built from. Adds its symbols to `used`."""
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.35:
            number = rng.choice([-8, -4, -2, -1, 0, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16])
            return number, lambda point: number
        used.add(symbol := rng.choice(SYMBOLS))
        return symbol, lambda point: point[symbol]
    if rng.random() < 0.25:  # An offset into rows, which division should take apart.
        size, meaning = random_size(rng, depth - 1, used)
        width, position = rng.choice([(4, lane), (8, lane), (n, i)])
        used.add(position)
        return size * width + position, lambda p: meaning(p) * evaluate(width, p) + p[position]
    on_sizes, on_integers = rng.choice(OPERATIONS)
    a, first = random_size(rng, depth - 1, used)
    b, second = random_size(rng, rng.randrange(depth), used)
    return on_sizes(a, b), lambda point: on_integers(first(point), second(point))


def cases(seed, count=400):
    rng = random.Random(seed)
    for _ in range(count):
        used = set()
        size, meaning = random_size(rng, rng.choice([2, 3, 3, 4]), used)
        values = []
        for point in points(rng, used):
            try:
                values.append((point, meaning(point)))
            except ZeroDivisionError:  # Only empty tensors divide by zero.
                values.append((point, evaluate(size, point)))
        yield size, values


@pytest.mark.parametrize("seed", SEEDS)
def test_simplified_sizes_keep_their_values_and_bounds(seed):
    for size, values in cases(seed):
        low, high = sizes.bounds(size)
        for point, value in values:
            assert evaluate(size, point) == value, (size, point)
            assert low <= value <= high, (size, point)


def divides_by_zero(size, point):
    calls = [x for atoms, _ in sizes.terms_of(size) for x in atoms if isinstance(x, Call)]
    return any(
        (x.function in ("div", "mod") and evaluate(x.arguments[1], point) == 0)
        or any(divides_by_zero(argument, point) for argument in x.arguments)
        for x in calls
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_what_at_most_proves_is_true(seed):
    rng, proofs = random.Random(seed), 0
    for _ in range(600):
        used = set()
        a, b = (random_size(rng, rng.choice([1, 2, 3]), used)[0] for _ in range(2))
        b = rng.choice([b, b, n, n * m + 1, a + b, n * n])
        # The tightest bound that can be proved is the one most likely to be false.
        slack = next((k for k in range(-3, 4) if sizes.at_most(a, b + k)), None)
        if slack is not None:
            proofs += 1
            for point in points(rng, used):
                if not divides_by_zero(b - a, point):
                    assert evaluate(a, point) <= evaluate(b, point) + slack, (a, b, slack, point)
    assert proofs > 100


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_substituting_in_two_stages_evaluates(seed):
    for size, values in cases(seed):
        for point, value in values[:4]:
            assert sizes.substitute(size, point) == value
            if not divides_by_zero(size, point):
                partly = sizes.substitute(size, {m: point[m], s: point[s], i: point[i]})
                assert evaluate(partly, point) == value, (size, point)


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_a_stride_is_the_change_for_one_step(seed):
    for size, values in cases(seed):
        stride = sizes.stride_of(size, i)
        for point, value in values[:4] if stride is not None else []:
            assert evaluate(size, point | {i: point[i] + 1}) - value == evaluate(stride, point)


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_shown_sizes_read_back_as_themselves(seed):
    names = {symbol.name: symbol for symbol in SYMBOLS} | sizes.FUNCTIONS
    for size, _ in cases(seed):
        assert eval(repr(size), dict(names)) == size


@pytest.mark.parametrize(
    "shape", list(itertools.product([1, 3, 4, n, m, n + 1], repeat=3)), ids=str
)
def test_offsets_and_indices_undo_each_other(shape):
    offset = Symbol("offset", sizes.product(shape))
    index = sizes.delinearize(offset, shape)
    joined = sizes.linearize(index, shape)
    extents = sizes.substitute(shape, {n: 2, m: 5})
    for at, position in enumerate(np.ndindex(extents)):
        point = {n: 2, m: 5, offset: at}
        assert (tuple(evaluate(x, point) for x in index), evaluate(joined, point)) == (position, at)


@pytest.mark.parametrize(
    ("size", "simplest"),
    [
        ((n + 1) * (n - 1), n * n - 1),
        ((4 * i + lane) // 4, i),
        ((4 * i + lane) % 4, lane),
        ((m * n + i) // n, m),
        ((4 * i + lane) // 8, i // 2),
        (n // 2 // 3, n // 6),
        (sizes.maximum(n, 0), n),
        (sizes.minimum(i, n), i),
        (sizes.stretch(1, n, n), n),
        (sizes.stretch(n, 5), 5),
        (sizes.linearize(sizes.delinearize(j, [n, m, 3]), [n, m, 3]), j),
    ],
    ids=str,
)
def test_simplifications_that_kernels_count_on(size, simplest):
    assert size == simplest


def test_negative_divisors_round_down():
    assert evaluate((4 * i + lane) // -8, {i: 2, lane: 1}) == 9 // -8
    assert evaluate((4 * i + lane) % -8, {i: 2, lane: 1}) == 9 % -8


def test_bounds_are_exact_beyond_the_precision_of_floats():
    assert not sizes.at_most(Symbol("big", 2**60 + 2), 2**60)


def test_stretch_is_the_size_that_broadcasting_gives():
    for a, b in [(1, 1), (1, 0), (0, 1), (1, 7), (7, 1), (7, 7), (0, 0)]:
        (want,) = np.broadcast_shapes((a,), (b,))
        assert sizes.substitute(sizes.stretch(n, m), {n: a, m: b}) == want
