"""The structures that control flow takes and gives, and what it refuses."""

import collections

import numpy as np
import pytest

import graphc as tf

Pair = collections.namedtuple("Pair", "first second")
Invalid = tf.errors.InvalidArgumentError


def test_cond_unpacks_one_result_unless_strict(sess):
    flag = tf.constant(True)
    assert sess.run(tf.cond(flag, lambda: [1], lambda: 2)) == 1
    assert sess.run(tf.cond(flag, fn1=lambda: [1], fn2=lambda: [2], strict=True)) == [1]
    assert tf.cond(flag, lambda: Pair(1, None), lambda: Pair(2, None)).second is None


@pytest.mark.parametrize(
    ("error", "true_fn", "false_fn"),
    [
        (ValueError, lambda: None, lambda: 1),
        (ValueError, lambda: 1, lambda: 1.0),
        (ValueError, lambda: [1, 2], lambda: [1, 2, 3]),
        (TypeError, lambda: [1, 2], lambda: (1, 2)),
        (ValueError, lambda: tf.TensorArray(tf.float32, 1), lambda: 1.0),
        (TypeError, 1, lambda: 1),
    ],
)
def test_branches_must_agree(error, true_fn, false_fn):
    with pytest.raises(error):
        tf.cond(tf.constant(True), true_fn, false_fn)


def test_conditions_are_boolean_scalars(sess):
    for error, predicate in [
        (TypeError, True),
        (TypeError, tf.constant(1)),
        (ValueError, [True, False]),
    ]:
        with pytest.raises(error):
            tf.cond(predicate, lambda: 1, lambda: 2)
    flag = tf.placeholder(tf.bool)
    with pytest.raises(Invalid, match="the condition"):
        sess.run(tf.cond(flag, lambda: 1, lambda: 2), {flag: [True, False]})


def test_tensors_stay_inside_their_region(sess):
    leaked = []
    tf.while_loop(lambda i: i < 1, lambda i: leaked.append(i + 1) or leaked[0], [0])
    for use in (sess.run, tf.negative):
        with pytest.raises(ValueError, match=r"inside a tf\.cond"):
            use(leaked[0])


def test_loop_gives_its_variables_structure(sess):
    def loop(variables, body, **options):
        return sess.run(
            tf.while_loop(lambda *_: True, body, variables, maximum_iterations=2, **options)
        )

    assert loop([0], lambda i: i + 1) == 2
    assert loop([0], lambda i: i + 1, return_same_structure=True) == [2]
    assert loop((0, {"a": Pair(1, 2)}), lambda i, d: (i, {"a": Pair(*d["a"][::-1])})) == (
        0,
        {"a": Pair(1, 2)},
    )
    assert loop([Pair(1, 2)], lambda p: Pair(p.second, sum(p))) == Pair(3, 5)
    for error, body in [(ValueError, lambda i: (i, i)), (TypeError, lambda i: 1.0)]:
        with pytest.raises(error):
            loop([0], body)


def test_shape_invariants():
    def doubling(*invariants):
        body = lambda x: tf.concat([x, x], 0)  # noqa: E731
        return tf.while_loop(lambda x: tf.size(x) < 9, body, [tf.ones([1, 2])], invariants or None)

    assert doubling(tf.TensorShape([None, 2])).shape.as_list() == [None, 2]
    with pytest.raises(
        ValueError, match=r"enters the loop with shape \(1, 2\), but has shape \(2, 2\)"
    ):
        doubling()
    with pytest.raises(ValueError, match="not compatible with its initial shape"):
        doubling(tf.TensorShape([None, 3]))


def test_change_of_rank_in_a_loop_is_refused(sess):
    loop = tf.while_loop(lambda x: tf.rank(x) < 3, lambda x: x[None], [1.0], [tf.TensorShape(None)])
    with pytest.raises(tf.errors.UnimplementedError, match="change its rank"):
        sess.run(loop)


def test_unrelated_loop_variables_get_no_gradient(sess):
    x, z = tf.constant(2.0), tf.constant(0.0)
    body = lambda a, b: (a * x, tf.sqrt(b * x))  # noqa: E731
    a, _ = tf.while_loop(lambda a, b: a < 5, body, [x, z])
    slope, unrelated = tf.gradients(a, [x, z])
    assert sess.run(slope) == 12 and unrelated is None
    assert tf.gradients(tf.while_loop(lambda a, b: a < 5, body, [x, z], back_prop=False), x) == [
        None
    ]


def test_wrong_shapes_fail_only_in_code_that_runs(sess):
    x, n = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    branch = tf.cond(n > 0, lambda: tf.reshape(x, [2]), lambda: x)
    loop = tf.while_loop(
        lambda i, y: i < n, lambda i, y: (i + 1, y + tf.reshape(x, [2])[0]), [0, x]
    )[1]
    for out in (branch, loop):
        assert sess.run(out, {x: [1, 2, 3], n: 0}).tolist() == [1, 2, 3]
        with pytest.raises(Invalid, match="Reshape"):
            sess.run(out, {x: [1, 2, 3], n: 1})


def test_sparse_values_pass_through(sess):
    slices = tf.IndexedSlices(tf.ones([1, 2]), tf.constant([3]))
    sparse = tf.SparseTensor([[0, 1]], [2.0], [2, 2])

    def body(slices, sparse):
        longer = [tf.concat([x, x], 0) for x in (sparse.indices, sparse.values)]
        return tf.IndexedSlices(slices.values * 2, slices.indices), tf.SparseTensor(
            *longer, sparse.dense_shape
        )

    def loop():
        return tf.while_loop(lambda *_: True, body, (slices, sparse), maximum_iterations=2)

    got = sess.run(tf.cond(tf.random_uniform([]) < 2, loop, lambda: (slices, sparse)))
    assert (got[0].values.tolist(), got[1].values.tolist()) == ([[4, 4]], [2] * 4)


def test_case_checks_how_many_hold(sess):
    x = tf.placeholder(tf.int32, [])
    pairs = [(x > 0, lambda: 1), (x > 5, lambda: 2)]
    assert sess.run(tf.case(pairs), {x: 9}) == 1
    for out, value in [
        (tf.case(pairs), 0),
        (tf.case(pairs[:1]), 0),
        (tf.case(pairs, lambda: 3, True), 9),
    ]:
        with pytest.raises(Invalid, match="must be True"):
            sess.run(out, {x: value})
    with pytest.raises(ValueError, match="0 to 1"):
        tf.switch_case(x, {0: lambda: 1, 2: lambda: 2})


def test_long_case_builds_each_branch_once(sess):
    x, built = tf.placeholder(tf.int32, []), []
    pairs = [(x <= k, lambda k=k: built.append(k) or k) for k in range(300)]
    out = tf.case(pairs, lambda: -1)
    tf.case(pairs[:1])
    assert sorted(built) == [0, *range(300)]
    assert [sess.run(out, {x: k}) for k in (-5, 149, 150, 299, 300)] == [0, 149, 150, 299, -1]


def test_tuple_waits_for_all(sess):
    v = tf.Variable(0)
    first, nothing, op = tf.tuple([[1, 2], None, tf.assign_add(v, 1).op])
    sess.run(v.initializer)
    assert sess.run(first).tolist() == [1, 2] and nothing is None
    sess.run(op)
    assert sess.run(v) == 2


@pytest.mark.parametrize(
    ("message", "use"),
    [
        ("index 2 is not in", lambda a, i: a.write(i + 2, 1.0).stack()),
        ("index -1 is not in", lambda a, i: a.write(0, 1.0).read(i - 1)),
        ("index 0 because it has already", lambda a, i: a.write(0, 1.0).write(i, 2.0).stack()),
        ("index 0 because it has already", lambda a, i: a.scatter([0, i], [1.0, 2.0]).stack()),
        ("not yet been written", lambda a, i: a.read(i)),
        ("inconsistent shapes", lambda a, i: a.write(0, [1.0]).write(1, tf.ones([i + 2])).stack()),
        ("inconsistent shapes", lambda a, i: a.write(0, [1.0]).write(1, [[1.0]]).concat()),
        ("must sum to 2", lambda a, i: a.split([1.0, 2.0], [i, 1]).concat()),
        ("scalars cannot be concatenated", lambda a, i: a.unstack([1.0, 2.0]).concat()),
        ("index 2 is not in", lambda a, i: a.unstack(tf.ones([i + 3])).stack()),
    ],
)
def test_tensor_array_misuse(sess, message, use):
    zero = tf.placeholder(tf.int32, [])
    with pytest.raises(Invalid, match=message):
        sess.run(use(tf.TensorArray(tf.float32, 2, infer_shape=False), zero), {zero: 0})


def test_tensor_array_shapes(sess):
    array = tf.TensorArray(tf.float32, 2).write(0, [1.0, 2.0])
    assert array.stack().shape == [2, 2] and array.read(1).shape == [2]
    with pytest.raises(ValueError, match="Inconsistent shapes"):
        array.write(1, [1.0])
    free = tf.TensorArray(tf.int32, 2, infer_shape=False).write(0, 7).write(1, [[1], [2]])
    assert [np.shape(x) for x in sess.run([free.read(0), free.read(1) + 1, free.flow])] == [
        (),
        (2, 1),
        (),
    ]


def test_mapped_tensors_must_have_one_length(sess):
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    out = tf.map_fn(sum, (x, y), tf.float32)
    for other in ([1], [1, 2, 3]):
        with pytest.raises(Invalid):
            sess.run(out, {x: [1, 2], y: other})
