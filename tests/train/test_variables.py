"""Variables and their updates."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphc as tf
from tests.oracle import assert_matches_tensorflow, assert_same, tensorflow

TABLE = np.arange(1, 13, dtype=np.float32).reshape(4, 3)


def test_names_reprs_and_collections_are_tensorflows():
    def describe(tf):
        with tf.Graph().as_default() as graph:
            with tf.name_scope("layer"):
                v = tf.Variable([1.0, 2.0], name="v")
                tf.Variable(3, trainable=False)
            tf.Variable(0.0, collections=["mine"])
            keys = ["variables", "trainable_variables", "mine"]
            return (
                [(op.name, op.type) for op in graph.get_operations()],
                [repr(graph.get_collection(key)) for key in keys],
                [v.value().name, v.initializer.name, v.initial_value.name, v.read_value().name],
            )

    assert describe(tf) == describe(tensorflow())


def test_variable_made_in_a_loop_is_initialised_outside_it(sess):
    def body(total):
        return total + tf.Variable(lambda: tf.constant(3))

    total = tf.while_loop(lambda total: total < 10, body, [0])
    sess.run(tf.global_variables_initializer())
    assert sess.run(total) == 12


def test_initial_values_may_use_other_variables(sess):
    first = tf.Variable(2.0)
    second, third = tf.Variable(first.initialized_value() * 3), tf.Variable(first + 1)
    sess.run(second.initializer)
    assert sess.run(second) == 6
    sess.run(tf.global_variables_initializer())
    assert sess.run(third) == 3
    first.load(5)
    sess.run(second.initializer)
    assert second.eval() == 15


def test_uninitialised_variables_are_reported(sess):
    a, b = tf.Variable(1, name="a"), tf.Variable(2, name="b")
    report, insist = tf.report_uninitialized_variables(), tf.assert_variables_initialized()
    sess.run(a.initializer)
    assert list(sess.run(report)) == [b"b"]
    with pytest.raises(tf.errors.FailedPreconditionError, match="value b"):
        sess.run(insist)
    sess.run(b.initializer)
    assert list(sess.run([report, insist])[0]) == []


def test_shape_changes_only_without_validation(sess):
    x = tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="must have a shape"):
        tf.Variable(x)
    fixed, free = tf.Variable([0.0]), tf.Variable(x, validate_shape=False)
    sess.run(tf.global_variables_initializer(), {x: [1]})
    sess.run(tf.assign(free, x, validate_shape=False), {x: [1, 2, 3]})
    assert_array_equal(sess.run(free * 2), [2, 4, 6])
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        sess.run(fixed.assign(x), {x: [1, 2]})


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_scatters(dtype):
    def build(tf, indices, updates, points):
        def fresh():
            return tf.Variable(TABLE.astype(dtype) * 50)

        rows = [tf.scatter_add, tf.scatter_sub, tf.scatter_mul, tf.scatter_div]
        rows += [tf.scatter_min, tf.scatter_max]
        return [
            *(f(fresh(), indices, x) for f in rows for x in (updates, updates[0, 0, 1])),
            tf.scatter_update(fresh(), indices[0], updates[0]),
            tf.scatter_nd_update(fresh(), points, updates[0, 0]),
            tf.scatter_nd_add(fresh(), points[:, :1], tf.tile(updates[0, :1], [3, 1])),
            fresh().scatter_nd_sub(points, updates[1, 1]),
            fresh().scatter_sub(tf.IndexedSlices(updates[0], indices[0])),
            tf.batch_scatter_update(fresh(), [[0], [2], [1], [1]], updates[0, 0, 0] + [[0]] * 4),
        ]

    updates = np.array([[[2, -3, 700], [5, 6, 7]], [[1, 2, 3], [-4, 300, 2]]], dtype)
    assert_matches_tensorflow(build, [[3, 0], [3, 3]], updates, [[0, 1], [3, 2], [0, 0]])


def test_sliced_assignment():
    def build(tf, at, row):
        keys = [at, (slice(None, None, -2), 1), (..., None, slice(at, 3))]
        values = [row, row[:2], tf.zeros([4, 1, 2])]
        done = [tf.Variable(TABLE)[key].assign(x) for key, x in zip(keys, values, strict=True)]
        return [*done, tf.assign(tf.Variable(TABLE)[-1], row), tf.Variable(1.0)[...].assign(row[0])]

    assert_matches_tensorflow(build, 1, [-1.0, -2.0, -3.0])


@pytest.mark.parametrize("bad", [4, -1])
@pytest.mark.parametrize(
    "update",
    [
        lambda v, at: tf.scatter_add(v, at, tf.ones([2, 3])),
        lambda v, at: tf.scatter_nd_update(v, at[:, None], tf.ones([2, 3])),
        lambda v, at: tf.train.MomentumOptimizer(1.0, 0.5).apply_gradients(
            [(tf.IndexedSlices(tf.ones([2, 3]), at), v)]
        ),
    ],
)
def test_bad_index_leaves_the_variable_whole(sess, update, bad):
    v, at = tf.Variable(TABLE), tf.placeholder(tf.int32, [2])
    step = update(v, at)
    sess.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{bad} is not in \[0, 4\)"):
        sess.run(step, {at: [0, bad]})
    assert_array_equal(sess.run(v), TABLE)


def test_count_up_to(sess):
    count = tf.Variable(0)
    step = count.count_up_to(2)
    sess.run(count.initializer)
    assert [sess.run(step), sess.run(step)] == [0, 1]
    with pytest.raises(tf.errors.OutOfRangeError, match="limit of 2"):
        sess.run(step)
    assert sess.run(count) == 2


def test_indexed_slices_are_fetched_fed_and_made_dense(sess):
    slices = tf.IndexedSlices(tf.ones([3, 2]), tf.constant([2, 0, 2]), tf.constant([3, 2]))
    dense = tf.convert_to_tensor(slices)
    assert dense.shape == [3, 2]
    fetched = sess.run(-slices)
    assert_array_equal(fetched.indices, [2, 0, 2])
    assert_array_equal(sess.run(dense, {slices: fetched}), [[-1, -1], [0, 0], [-2, -2]])


@pytest.mark.parametrize("use_resource", [False, True])
def test_imported_variables_and_updates(use_resource):
    real = tensorflow()
    with real.Graph().as_default() as graph:
        v, w, u = (real.Variable(TABLE, use_resource=use_resource) for _ in range(3))
        count = real.Variable(0, use_resource=use_resource)
        repeated = real.IndexedSlices(TABLE[:3], real.constant([1, 3, 1]))
        accum = real.Variable(TABLE, use_resource=use_resource)
        raw = real.raw_ops
        apply = raw.ResourceSparseApplyAdagrad if use_resource else raw.SparseApplyAdagrad
        refs = [x.handle if use_resource else x for x in (u, accum)]
        steps = [
            v.assign_add(TABLE),
            v.assign_sub(TABLE * 0.5),
            v.scatter_add(repeated),
            v[1:3, 0].assign([7.0, 8.0]),
            real.scatter_nd_update(v, [[0, 0]], [9.0]),
            count.count_up_to(5),
            real.train.AdamOptimizer(0.1).apply_gradients([(TABLE, w)]),
            real.train.FtrlOptimizer(0.1).apply_gradients([(repeated, w)]),
            apply(var=refs[0], accum=refs[1], lr=0.5, grad=TABLE[:3], indices=[1, 3, 1]),
        ]
        reads = [x + 0 for x in (v, w, u, count)]
        reads += [real.gather(v, [2, 0]), real.gather_nd(v, [[1, 1]]), real.shape(v)]
        reads.append(real.is_variable_initialized(v))
        names = [getattr(x, "op", x).name for x in (real.global_variables_initializer(), *steps)]

    def outcome(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            definition = tf.GraphDef.FromString(graph.as_graph_def().SerializeToString())
            tf.import_graph_def(definition, name="")
            for name in names:
                session.run(name)
            return session.run([x.name for x in reads])

    for got, want in zip(outcome(tf), outcome(real), strict=True):
        assert_same(got, want)
