"""Ops that only reach graphc in graphs that TensorFlow wrote."""

import graphc
from tests.arrays.checks import noise, with_gradient
from tests.oracle import assert_same, tensorflow


def assert_imports(build, value):
    tf = tensorflow()
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, [None] * value.ndim, "x")
        names = [y.name for y in build(tf, x)]
        wanted = session.run(names, {x: value})
    graphc.import_graph_def(graph.as_graph_def(), name="")
    for is_symbolic in (False, True):
        with graphc.Session() as session:
            session.symbolic_sizes = is_symbolic
            for got, want in zip(session.run(names, {"x:0": value}), wanted, strict=True):
                assert_same(got, want)


def test_tensorflows_own_gradient_graphs():
    def build(tf, x):
        return with_gradient(
            tf,
            x,
            x[::-2, None, 1],
            tf.pad(x, [[1, 2], [2, 0]], "REFLECT"),
            tf.concat([x, x[:, :1]], 1),
            x * x[0] + x[:, :1],
            tf.tile(x, [2, 1]),
            tf.sparse_segment_mean(x, [0, 2, 2], [0, 0, 1]),
            tf.raw_ops.NthElement(input=tf.round(x) + x - tf.stop_gradient(x), n=1, reverse=True),
        )

    assert_imports(build, noise(4, 3))


def test_ops_without_a_public_function():
    def build(tf, x):
        raw, images = tf.raw_ops, tf.reshape(x, [4, 2, 2, 1])
        return [
            raw.Concat(concat_dim=1, values=[x, x]),
            raw.Gather(params=x, indices=[1, 1]),
            raw.DeepCopy(x=x),
            raw.Bucketize(input=x, boundaries=[-0.5, 0.0, 1.0]),
            raw.SpaceToBatch(input=images, paddings=[[0, 2], [0, 0]], block_size=2),
            raw.BatchToSpace(input=images, crops=[[0, 1], [0, 0]], block_size=2),
            *raw.RaggedRange(starts=[0, 5, 3, 9], limits=[3, 5, 0, 4], deltas=[2, 1, 1, -2]),
            *raw.RaggedRange(starts=0.0, limits=x[0] * 4, deltas=0.25),
            tf.parallel_stack([tf.ensure_shape(x, [4, 4])] * 2),
        ]

    assert_imports(build, noise(4, 4))


def test_tables_that_share_a_name_are_one():
    def build(tf, x):
        first, second = (
            tf.raw_ops.MutableHashTableV2(
                key_dtype=tf.int64, value_dtype=tf.float32, shared_name="t"
            )
            for _ in range(2)
        )
        keys = tf.constant([4, 2, 9], tf.int64)
        insert = tf.raw_ops.LookupTableInsertV2(table_handle=first, keys=keys[:2], values=x)
        with tf.control_dependencies([insert]):
            handle = tf.identity(second)
        return [tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=0.5)]

    assert_imports(build, noise(2))
