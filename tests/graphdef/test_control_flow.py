"""Control flow and functions that TensorFlow wrote, and those that graphc writes."""

import contextlib
import random

import numpy as np
import pytest

import graphc
from tests.graphdef.programs import FEEDS, PROGRAMS, nested_loops_and_conds, run, write
from tests.oracle import assert_same, tensorflow

FORMS = ["dataflow", "functional"]


@contextlib.contextmanager
def writing(form):
    tf = tensorflow()
    if form == "functional":
        tf.enable_control_flow_v2()
    try:
        yield tf
    finally:
        tf.disable_control_flow_v2()


def assert_all_same(got, want):
    for pair in zip(got, want, strict=True):
        assert_same(*pair)


def assert_imports(data, names):
    assert_all_same(run(graphc, data, names), run(tensorflow(), data, names))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_graphc_runs_what_tensorflow_wrote(program, form):
    with writing(form) as tf:
        assert_imports(*write(tf, program))


@pytest.mark.parametrize("program", PROGRAMS)
def test_both_run_what_graphc_wrote(program):
    tf = tensorflow()
    want = run(tf, *write(tf, program))
    for reader in (tf, graphc):
        assert_all_same(run(reader, *write(graphc, program)), want)


def test_the_order_of_nodes_does_not_matter():
    data, names = write(tensorflow(), nested_loops_and_conds)
    nodes = list(graphc.GraphDef.FromString(data).node)
    random.Random(0).shuffle(nodes)
    assert_imports(graphc.GraphDef(node=nodes).SerializeToString(), names)


def test_an_imported_dataflow_graph_exports_again():
    data, names = write(tensorflow(), nested_loops_and_conds)
    graphc.import_graph_def(graphc.GraphDef.FromString(data), name="")
    again = graphc.get_default_graph().as_graph_def().SerializeToString()
    assert_all_same(run(tensorflow(), again, names), run(tensorflow(), data, names))


def test_tensorflows_gradient_of_nested_conds():
    def program(tf, x):
        def inner():
            return tf.cond(x[0] > 2, lambda: tf.tanh(x) * x, lambda: tf.exp(x))

        y = tf.cond(x[0] > 0, inner, lambda: x * x)
        return y, tf.gradients(tf.reduce_sum(y * y), x)

    assert_imports(*write(tensorflow(), program))


def test_a_gradient_sees_the_random_numbers_that_its_branch_drew():
    def program(tf, x):
        y = tf.cond(x[0] > 0, lambda: x * tf.random_uniform(tf.shape(x)), lambda: x)
        return y, tf.gradients(tf.reduce_sum(y * y), x)

    feeds = FEEDS[:2]
    y, gradient, other, other_gradient = run(graphc, *write(tensorflow(), program), feeds)
    assert_same(gradient, 2 * y * y / feeds[0])
    assert_all_same([other, other_gradient], [feeds[1], 2 * feeds[1]])


def test_the_index_of_a_merge():
    def program(tf, x):
        no, yes = tf.raw_ops.Switch(data=x, pred=x[0] > 0)
        return [tf.identity(y) for y in tf.raw_ops.Merge(inputs=[yes * 2, no])]

    assert_imports(*write(tensorflow(), program))


@pytest.mark.parametrize("writer", [*FORMS, "graphc"])
def test_assertions_guard_only_their_branch(writer):
    def program(tf, x):
        def checked():
            with tf.control_dependencies([tf.assert_less(x[0], 3.0, message="too big")]):
                return x + 1

        return tf.cond(x[1] < 0, checked, lambda: x)

    with writing(writer) as tf:
        data, names = write(graphc if writer == "graphc" else tf, program)
    for reader in (graphc, tensorflow()):
        feeds = [np.float32([4, 1]), np.float32([2, -1])]
        assert_all_same(run(reader, data, names, feeds), np.float32([[4, 1], [3, 0]]))
        with pytest.raises(reader.errors.InvalidArgumentError, match="too big"):
            run(reader, data, names, [np.float32([4, -1])])


@pytest.mark.parametrize("writer", [*FORMS, "graphc"])
def test_variables_updated_in_loops_and_branches(writer, sess):
    with writing(writer) as tf:
        tf = graphc if writer == "graphc" else tf
        with tf.Graph().as_default() as graph:
            total = tf.Variable(0, name="total", use_resource=writer == "functional")

            def body(i):
                def add():
                    with tf.control_dependencies([tf.assign_add(total, i)]):
                        return i + 1

                return tf.cond(i > 1, add, lambda: i + 1)

            with tf.control_dependencies([tf.while_loop(lambda i: i < 5, body, [0])]):
                read = tf.identity(total.read_value())
    names = [total.initializer.name, read.name]
    initializer, read = graphc.import_graph_def(graph.as_graph_def(), return_elements=names)
    sess.run(initializer)
    assert [sess.run(read), sess.run(read)] == [9, 18]


def test_a_cond_waits_for_its_control_inputs(sess):
    tf = tensorflow()
    with tf.Graph().as_default() as graph:
        count, x = tf.Variable(0, name="count"), tf.constant(1.0)
        predicate = x > 0
        with tf.control_dependencies([count.assign_add(1)]):
            y = tf.cond(predicate, lambda: x, lambda: x)
    graphc.import_graph_def(graph.as_graph_def(), name="")
    sess.run("count/Assign")
    sess.run(y.name)
    assert sess.run("count:0") == 1


def test_calls_are_inlined():
    def program(tf, x):
        from tensorflow.python.framework import function

        @function.Defun(tf.float32, tf.float32)
        def direct(a, b):
            return a * b, tf.while_loop(lambda c: c[0] < 9, lambda c: c * c + 2, [a - b])

        @tf.function(autograph=False)
        def partitioned(a):
            return tf.add(*direct(a, a + 1))

        return partitioned(x), partitioned(-x), direct(x, x)

    assert_imports(*write(tensorflow(), program))


def test_a_predicate_with_a_shape_is_written_as_a_scalar():
    def program(tf, x):
        y = tf.cond(x[:1] > 0, lambda: x + 1, lambda: x - 1)
        return tf.identity(y)

    data, names = write(graphc, program)
    assert_all_same(run(tensorflow(), data, names), [x + (1 if x[0] > 0 else -1) for x in FEEDS])


def test_gradients_flow_through_an_imported_loop(sess):
    def program(tf, x):
        return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), [0, x])[1]

    for form in FORMS:
        with writing(form) as tf:
            data, names = write(tf, program)
        x = graphc.constant(FEEDS[0])
        cube = graphc.import_graph_def(graphc.GraphDef.FromString(data), {"x": x}, names)
        assert_same(sess.run(graphc.gradients(cube, x))[0], 3 * FEEDS[0] ** 2)
