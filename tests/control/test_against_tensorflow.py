"""Programs with branches, loops and TensorArrays: their values and first two derivatives."""

import numpy as np
import pytest

import graphc
from graphc import compiler
from tests.interpreted import Interpreted
from tests.oracle import WAYS, assert_matches_tensorflow, assert_same, evaluate, tensorflow

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(3, 3)) / 2
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def repeat(tf, count, body, *initial, **options):
    """The final values after `count` trips of `body(i, *values)`."""
    step = lambda i, *values: [i + 1, *tf.nest.flatten(body(i, *values))]  # noqa: E731
    return tf.while_loop(lambda i, *_: i < count, step, [0, *initial], **options)[1:]


def rows(tf, x):
    return tf.shape(x)[0]


@program
def branches_in_a_loop(tf, x, w):
    def body(i, y):
        return tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(y @ w), lambda: y * x)

    return repeat(tf, 4, body, x)


@program
def loop_in_a_branch(tf, x, w):
    def deep():
        return repeat(tf, 2, lambda i, y: tf.sin(y @ w), x)[0]

    return [tf.cond(x[0, 0] * sign > 0, deep, lambda: x * x) for sign in (1, -1)]


@program
def inner_trips_follow_the_outer_counter(tf, x, w):
    return repeat(tf, 3, lambda i, y: repeat(tf, i, lambda j, z: tf.tanh(z @ w) + x[j], y), x)


@program
def trips_follow_the_data(tf, x, w):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 100, lambda y: y * 1.5 + w[0], [x])


@program
def no_trips(tf, x, w):
    return repeat(tf, rows(tf, x) - 4, lambda i, y: y @ w, x * x)


@program
def variables_swap(tf, x, w):
    return repeat(tf, 3, lambda i, a, b, c: (b, tf.tanh(a @ w) * c, c), x, x * x, x + 1)


@program
def growing_rows(tf, x, w):
    def body(i, y):
        return tf.concat([y, tf.tanh(y[-1:] @ w) * y[i]], 0)

    return repeat(
        tf, 3, body, x, shape_invariants=[tf.TensorShape([]), tf.TensorShape([None, None])]
    )


@program
def growing_columns_and_shrinking_rows(tf, x, w):
    def body(i, y):
        return tf.concat([y, tf.sin(y) * w[i, 0]], 1)[1:]

    return repeat(
        tf, 2, body, x, shape_invariants=[tf.TensorShape([]), tf.TensorShape([None, None])]
    )


@program
def shrinking_to_a_prefix(tf, x, w):
    def body(i, y, total):
        return y[:-1], total * tf.reduce_sum(y[-1] * w)

    shapes = [tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape([])]
    return repeat(tf, 3, body, x, w[0, 0], shape_invariants=shapes)


@program
def sizes_that_depend_on_the_data(tf, x, w):
    def body(i, total):
        kept = tf.boolean_mask(x, x[:, i] > 0)
        return tf.tanh(total) + tf.reduce_sum(tf.sin(kept @ w * total))

    return repeat(tf, 3, body, w[0, 0])


@program
def columns_read_in_a_loop(tf, x, w):
    return repeat(tf, 3, lambda i, y: tf.tanh(y * x[:, i]) + w[i, 2 - i] * x[i, i], x[:, 0])


@program
def rows_read_in_inner_regions(tf, x, w):
    def body(i, y):
        y = tf.cond(i > 0, lambda: y * x[i], lambda: y + w[i])
        return repeat(tf, 2, lambda j, z: tf.tanh(z * w[j] + w[i]), y)

    return repeat(tf, 3, body, x[0])


@program
def recurrent_net(tf, x, w):
    return tf.scan(lambda h, row: tf.tanh(h @ w + row), x[:, None], w[:1])


@program
def scans_and_folds(tf, x, w):
    def step(a, b):
        return tf.sin(a) * b + w[1]

    pairs = tf.scan(lambda a, b: (a[0] + b[0], a[1] * b[1]), (x, x * x), (w[0], w[1]))
    return (
        tf.scan(step, x),
        tf.scan(step, x, reverse=True),
        tf.foldl(step, x),
        tf.foldr(step, x, w[0]),
        pairs,
    )


@program
def nested_maps(tf, x, w):
    def per_row(row):
        return tf.map_fn(lambda column: tf.foldl(lambda a, b: tf.tanh(a * b), row + column), w)

    return tf.map_fn(per_row, x), tf.map_fn(lambda d: d["a"] * d["b"], {"a": x, "b": x}, tf.float64)


@program
def map_whose_shape_is_found_inside(tf, x, w):
    def largest(row):
        return tf.boolean_mask(row, row > tf.reduce_min(row)) * w[0, 0]

    return tf.map_fn(largest, x) ** 2


@program
def array_read_back_in_its_loop(tf, x, w):
    first = tf.TensorArray(tf.float64, 4, clear_after_read=False).write(0, x[0])

    def body(i, array):
        return array.write(i + 1, tf.tanh(array.read(i) * x[i + 1]) + array.read(0) * w[i])

    return repeat(tf, 3, body, first)[0].stack()


@program
def array_read_in_a_branch_before_its_first_write(tf, x, w):
    def body(i, array):
        last = tf.cond(i > 0, lambda: array.read(i - 1), lambda: w[0])
        return array.write(i, tf.sin(last) * x[i])

    return repeat(tf, 4, body, tf.TensorArray(tf.float64, 4, clear_after_read=False))[0].stack()


@program
def array_that_grows_on_some_trips(tf, x, w):
    def body(i, count, array):
        append = lambda: (count + 1, array.write(count, tf.sin(x[i]) * w[count]))  # noqa: E731
        return tf.cond(tf.not_equal(i, 1), append, lambda: (count, array))

    return repeat(tf, 4, body, 0, tf.TensorArray(tf.float64, 0, dynamic_size=True))[1].stack()


@program
def array_filled_by_nested_loops(tf, x, w):
    def outer(i, array):
        return repeat(tf, 3, lambda j, array: array.write(3 * i + j, tf.sin(x[i] * w[j])), array)

    return repeat(tf, 4, outer, tf.TensorArray(tf.float64, 12))[0].stack()


@program
def elements_of_different_lengths(tf, x, w):
    def body(i, array):
        return array.write(2 - i, tf.sin(x[: i + 1] @ w))

    array = tf.TensorArray(tf.float64, 3, infer_shape=False, clear_after_read=False)
    (array,) = repeat(tf, 3, body, array)
    return array.concat(), array.read(1)


@program
def split_scatter_and_gather(tf, x, w):
    def new(size, **options):
        return tf.TensorArray(tf.float64, size, clear_after_read=False, **options)

    uneven = new(3, infer_shape=False).split(x * x, [1, 0, 3])
    even = new(2).split(tf.sin(x), [2, 2])
    scattered = new(1, dynamic_size=True).scatter([4, 0, 2], w * w).write(1, x[0]).write(3, x[1])
    return uneven.read(2), uneven.concat(), even.read(1), even.concat(), scattered.gather([2, 1, 4])


@program
def many_way_choices(tf, x, w):
    ways = [lambda: x @ w, lambda: x * x, lambda: tf.sin(x)]
    pairs = [(x[0, 0] > 9, ways[0]), (x[0, 0] > -9, ways[1])]
    chosen = [tf.switch_case(rows(tf, x) - k, ways) for k in (1, 2, 3, 4, 5)]
    return (
        tf.case(pairs, ways[2]),
        tf.case(pairs, exclusive=True),
        tf.case(pairs[:1], ways[2]),
        chosen,
    )


@program
def gradient_inside_a_loop(tf, x, w):
    def descend(i, v):
        return v - 0.1 * tf.gradients(tf.reduce_sum(tf.sin(x @ v)), v)[0]

    return repeat(tf, 3, descend, w)


@program
def limited_trips(tf, x, w):
    return tf.while_loop(lambda y: True, lambda y: tf.tanh(y @ w), [x], maximum_iterations=2)


def total(tf, outputs):
    return sum(tf.reduce_sum(tf.sin(y)) for y in tf.nest.flatten(outputs))


def slopes(tf, y, inputs):
    return [tf.convert_to_tensor(g) for g in tf.gradients(y, inputs, unconnected_gradients="zero")]


@pytest.mark.parametrize("build", PROGRAMS, ids=lambda f: f.__name__)
@pytest.mark.parametrize("native", [True, False], ids=["native", "symbolic_to_second_order"])
def test_values_and_derivatives(build, native, monkeypatch):
    """TensorFlow judges the values. It lacks some of these gradients, so differences judge those."""
    wanted, _ = evaluate(tensorflow(), "fed", build, X, W)
    direction = [np.random.default_rng(1).normal(size=x.shape) for x in (X, W)]

    def along(tf, y, inputs):
        return sum(
            tf.reduce_sum(g * d) for g, d in zip(slopes(tf, y, inputs), direction, strict=True)
        )

    if not native:  # Compiling these would take most of the suite's time.
        monkeypatch.setattr(compiler, "compile_function", Interpreted)
    tf, session = graphc, graphc.Session()
    session.symbolic_sizes = not native
    inputs = [tf.placeholder(tf.float64, x.shape if native else [None, None]) for x in (X, W)]
    outputs = tf.nest.flatten(build(tf, *inputs))
    orders = [total(tf, outputs)]
    for _ in range(1 if native else 2):
        orders.append(along(tf, orders[-1], inputs))

    def at(shift):
        moved = [x + shift * d for x, d in zip((X, W), direction, strict=True)]
        return session.run((outputs, orders), dict(zip(inputs, moved, strict=True)))

    values, here = at(0)
    for got, want, output in zip(values, wanted, outputs, strict=True):
        assert_same(got, want, rtol=1e-9, atol=1e-12)
        assert output.shape.is_compatible_with(want.shape)
    differences = np.subtract(at(1e-6)[1], at(-1e-6)[1]) / 2e-6
    np.testing.assert_allclose(here[1:], differences[:-1], rtol=1e-5, atol=1e-7)


def test_structures_and_other_dtypes():
    def build(tf, x, words):
        nested = tf.cond(
            x[0] > 0, lambda: {"a": (x, 1), "b": words}, lambda: {"a": (-x, 2), "b": words[:1]}
        )
        done = tf.cond(x[0] > 0, tf.no_op, tf.no_op), tf.cond(x[0] < 0, tf.no_op, tf.no_op)
        flags = tf.map_fn(lambda n: n > 1, x, tf.bool)
        return (
            nested,
            done,
            flags,
            tf.map_fn(tf.identity, words),
            tf.foldl(tf.add, x, back_prop=False),
        )

    assert_matches_tensorflow(build, [1, 2, 3], np.array([b"a", b"bc"], object), ways=WAYS)


def test_maps_and_scans_over_no_rows():
    def build(tf, x):
        x = tf.reshape(x, [-1, 3])
        return (
            tf.map_fn(tf.sin, x),
            tf.scan(tf.add, x, tf.ones([3])),
            tf.foldl(tf.add, x, tf.ones([3])),
        )

    assert_matches_tensorflow(build, np.zeros((0, 3), np.float32))


def test_unwritten_elements_are_zeros():
    def build(tf, x):
        array = tf.TensorArray(tf.float32, 1, dynamic_size=True, clear_after_read=False).write(2, x)
        shaped = tf.TensorArray(tf.float32, 2, element_shape=[3])
        return array.stack(), array.size(), array.read(1), shaped.stack()

    assert_matches_tensorflow(build, [1.0, -0.0])
