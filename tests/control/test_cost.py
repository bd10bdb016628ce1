"""A loop's gradients cost in proportion to its trips: no large tensor is taped or added each trip."""

import numpy as np
import pytest

import graphc as tf
from graphc import compiler, ir
from graphc.backends.cpu.host import host_target
from graphc.ir import interpreter
from graphc.ir.verifier import verify
from graphc.passes.plan_memory import plan_memory
from graphc.passes.remove_dead_code import remove_dead_code

WIDTH = 8


def times(x, body, *initial, **options):
    step = lambda i, *values: [i + 1, *tf.nest.flatten(body(i, *values))]  # noqa: E731
    return tf.while_loop(lambda i, *_: i < tf.shape(x)[0], step, [0, *initial], **options)[-1]


def array_for(x, **options):
    return tf.TensorArray(tf.float32, tf.shape(x)[0], **options)


def scan(x):
    return tf.scan(lambda h, row: tf.tanh(h * row), x)


def nested_scan(x):
    return tf.map_fn(scan, x)


def indexed_rows(x):
    return times(x, lambda i, h: tf.tanh(h * x[i]), x[0])


def indexed_columns(x):
    columns = tf.transpose(x)
    return times(x, lambda i, h: tf.tanh(h * columns[:, i]), x[0])


def rows_read_in_a_branch(x):
    return times(x, lambda i, h: tf.cond(i > 1, lambda: tf.tanh(h * x[i]), lambda: h), x[0])


def rows_read_in_an_inner_loop(x):
    return times(x, lambda i, h: times(h, lambda j, g: tf.tanh(g * x[i, j]), h), x[0])


def dynamic_array(x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return times(x, lambda i, array: array.write(i, tf.sin(x[i])), array).stack()


def array_written_in_a_branch(x):
    def body(i, array):
        return tf.cond(i > 1, lambda: array.write(array.size(), tf.sin(x[i])), lambda: array)

    return times(x, body, tf.TensorArray(tf.float32, 0, dynamic_size=True)).stack()


def array_read_back(x):
    array = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1).write(0, x[0])
    return times(
        x, lambda i, array: array.write(i + 1, tf.sin(array.read(i) * x[i])), array
    ).stack()


def array_read_back_in_a_branch(x):
    def body(i, array):
        return array.write(
            i, tf.cond(i > 0, lambda: tf.sin(array.read(i - 1)), lambda: x[0]) * x[i]
        )

    return times(x, body, array_for(x)).stack()


def ragged_array(x):
    body = lambda i, array: array.write(i, tf.sin(x[i, : i % 2 + 1]))  # noqa: E731
    return times(x, body, array_for(x, infer_shape=False)).concat()


def growing_tensor(x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, WIDTH])]
    return times(
        x, lambda i, y: tf.concat([y, tf.sin(y[-1:] * x[i])], 0), x[:1], shape_invariants=shapes
    )


def lowered_gradient(sess, build, order, trips):
    x = tf.placeholder(tf.float32, [None, WIDTH])
    y = build(x)
    for _ in range(order):
        (y,) = tf.gradients(y * y, x)
    return (
        sess.step_for([y], [], [x]).lower({x: ir.TensorType(ir.F32, (trips, WIDTH))}, {}).function
    )


def elements_touched(node, operands, result):
    """Views cost nothing, and memory planning scatters and appends in place."""
    if node.primitive is ir.SCATTER:
        return operands[1].size
    if node.primitive is ir.CONCAT and node["axis"] == 0:
        return result.size - operands[0].size
    if node.primitive is ir.GATHER:
        return result.size
    return 0 if node.primitive.reindex else max([result.size, *(x.size for x in operands)])


TO_SECOND_ORDER = [
    scan,
    nested_scan,
    indexed_rows,
    indexed_columns,
    rows_read_in_a_branch,
    rows_read_in_an_inner_loop,
]
TO_FIRST_ORDER = [
    dynamic_array,
    array_written_in_a_branch,
    array_read_back,
    array_read_back_in_a_branch,
    ragged_array,
    growing_tensor,
]


@pytest.mark.parametrize(
    ("build", "order"),
    [(f, 1) for f in TO_FIRST_ORDER + TO_SECOND_ORDER] + [(f, 2) for f in TO_SECOND_ORDER],
)
def test_cost_is_linear(sess, monkeypatch, build, order):
    function = lowered_gradient(sess, build, order, ir.Symbol())
    remove_dead_code(function)
    verify(function)
    costs, evaluate = [], interpreter.evaluate

    def counting(node, operands, attributes):
        result = evaluate(node, operands, attributes)
        costs[-1] += elements_touched(node, operands, result)
        return result

    monkeypatch.setattr(interpreter, "evaluate", counting)
    for trips in (4, 8, 12):
        costs.append(0)
        ir.interpret(function, np.ones((trips, WIDTH), np.float32))
    assert costs[2] - costs[1] == costs[1] - costs[0] > 0


@pytest.mark.parametrize("build", TO_FIRST_ORDER + TO_SECOND_ORDER)
def test_no_trip_copies_a_large_tensor(sess, build):
    function, target = lowered_gradient(sess, build, 1, 1000), host_target(1)
    compiler.optimize(function, target)
    plan = plan_memory(function)
    bodies = [node.regions[0] for node in function.walk() if node.primitive is ir.WHILE]
    branches = [
        x
        for body in bodies
        for node in body.walk()
        if node.primitive is ir.IF
        for x in node.regions
    ]
    copied = [move.value for region in bodies + branches for move in plan.moves[region]]
    assert bodies and [x for x in copied if not ir.sizes.at_most(x.size, WIDTH)] == []
