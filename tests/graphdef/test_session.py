"""A session's fetches and feeds."""

import collections

import numpy as np
import pytest

import graphc as tf

THIS_LINE = r"test_session\.py:\d+"
Pair = collections.namedtuple("Pair", "a b")


def test_results_have_the_structure_of_the_fetches(sess):
    one, two = tf.constant(1, name="one"), tf.constant(2)
    fetches = {"z": [one, (two, one)], "a": Pair("one:0", "one"), "op": tf.no_op(), "none": []}
    for _ in range(2):
        results = sess.run(fetches)
        assert results == {"z": [1, (2, 1)], "a": Pair(1, None), "op": None, "none": []}
        assert (list(results), type(results["a"])) == (list(fetches), Pair)
    assert [type(sess.run(x)) for x in ([one, two], (one, two), Pair(one, two))] == [
        list,
        tuple,
        Pair,
    ]


def test_scalars_come_back_as_scalars(sess):
    results = sess.run([tf.constant(1.0), tf.constant("a"), tf.constant(["a"])])
    assert [type(x) for x in results] == [np.float32, bytes, np.ndarray]


def test_results_belong_to_the_caller(sess):
    constant, x = tf.constant([1, 2]), tf.placeholder(tf.int32)
    sess.run(constant)[:] = 0
    fed = np.int32([1, 2])
    sess.run(x + 0, {x: fed})[:] = 0
    assert sess.run(constant).tolist() == fed.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("fetch", "error"), [(None, TypeError), (1, TypeError), ("y:0", ValueError)]
)
def test_bad_fetches(sess, fetch, error):
    tf.no_op()
    with pytest.raises(error, match="Fetch argument"):
        sess.run(fetch)


def test_any_tensor_can_be_fed_and_what_only_it_needed_is_pruned(sess):
    x = tf.placeholder(tf.float32, name="x")
    middle, other = tf.add(x, 1, "middle"), tf.placeholder_with_default(10.0, [])
    y = middle * other
    assert sess.run(y, {"middle:0": 2}) == 20
    assert sess.run(y, {(x, other): (1, 3)}) == 6
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"(?s)feed.*'x'.*{THIS_LINE}"):
        sess.run(y)


@pytest.mark.parametrize(
    "value", [[1, 2, 3], 1, [1.7, 2], [2**40, 1], ["a", "b"], [None, 1], [[1], [1, 2]]]
)
def test_a_wrong_feed_names_the_tensor_and_its_line(sess, value):
    x = tf.placeholder(tf.int32, [2], "x")
    y = x + 1
    assert sess.run(y, {x: [1.0, 2.0]}).tolist() == [2, 3]
    with pytest.raises(ValueError, match=rf"'x:0'.*{THIS_LINE}"):
        sess.run(y, {x: value})


def test_bad_feed_keys_and_tensors_as_values(sess):
    x = tf.constant(1, name="x")
    for feeds in [{"x": 1}, {1: 1}, {x: x}]:
        with pytest.raises(TypeError):
            sess.run(x, feeds)


def test_shapes_that_clash_at_run_time_name_the_op_and_its_line(sess):
    x = tf.placeholder(tf.float32)
    y = tf.matmul(x, x, name="y")
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"node y .*{THIS_LINE}") as failure:
        sess.run(y, {x: np.ones((2, 3))})
    assert failure.value.op is y.op


def test_feeding_and_fetching_can_be_prevented(sess):
    x, y = tf.constant(1), tf.constant(2)
    sess.graph.prevent_feeding(x)
    sess.graph.prevent_fetching(y.op)
    with pytest.raises(ValueError, match="Const:0"):
        sess.run(x, {x: 2})
    with pytest.raises(ValueError, match="Const_1"):
        sess.run(y)


def test_make_callable(sess):
    x = tf.placeholder(tf.int32, name="x")
    call = sess.make_callable({"y": x + 1}, ["x:0"])
    assert [call(1), call(2)] == [{"y": 2}, {"y": 3}]
    with pytest.raises(TypeError, match="Expected 1 values"):
        call()


def test_default_sessions():
    x = tf.constant(3)
    with pytest.raises(ValueError, match="No default session"):
        x.eval()
    first, second = tf.InteractiveSession(), tf.InteractiveSession()
    first.close()
    assert (tf.get_default_session(), x.eval(), x.op.run()) == (second, 3, None)
    second.close()
    assert tf.get_default_session() is None
    with pytest.raises(RuntimeError, match="closed Session"):
        second.run(x)
    with pytest.raises(ValueError, match="graph is different"):
        x.eval(session=tf.Session(graph=tf.Graph()))


def test_options_and_the_sessions_graph_def():
    options = tf.GPUOptions(allow_growth=True)
    config = tf.ConfigProto(intra_op_parallelism_threads=1, gpu_options=options)
    with tf.Session(config=config) as session:
        trace = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
        assert session.run(tf.constant(1), options=trace, run_metadata=tf.RunMetadata()) == 1
        assert (session.threads, [node.name for node in session.graph_def.node]) == (1, ["Const"])
