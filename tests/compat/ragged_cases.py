import numpy as np

WORDS = ["to be  or", "", "né"]


def run(tf, *results):
    """Lists for ragged values, with each result's dtype and rank."""
    with tf.Session() as session:
        values = session.run(results)
    return [
        [
            x.dtype.name,
            x.shape.ndims,
            *([y.flat_values, *y.nested_row_splits] if is_ragged else [y]),
        ]
        for x, y in zip(results, values)
        for is_ragged in [isinstance(x, tf.RaggedTensor)]
    ]


def examples(tf):
    """Fed, so that nothing folds."""
    matrix = tf.ragged.constant([[3.0, 1, 4], [], [5, 9], [2]])
    deep = tf.ragged.constant([[[1, 2], [], [3]], [], [[4], [5, 6, 7]]])
    pairs = tf.ragged.constant([[[1, 2], [3, 4]], [[5, 6]]], ragged_rank=1)
    values = tf.placeholder_with_default(matrix.values, [None])
    splits = tf.placeholder_with_default(matrix.row_splits, [None])
    return tf.RaggedTensor.from_row_splits(values, splits), deep, pairs


def case_making(tf):
    ragged, dense = tf.RaggedTensor, [[1, 0, 2, 0], [0, 0, 0, 0]]
    return run(
        tf,
        ragged.from_row_lengths([1, 2, 3], [0, 3]),
        ragged.from_row_starts([1, 2, 3], np.int32([0, 1])),
        ragged.from_row_limits([1, 2, 3], [2, 3]),
        ragged.from_value_rowids([1, 2, 3], [0, 2, 2]),
        ragged.from_value_rowids([1, 2, 3], [0, 0, 1], 4),
        ragged.from_nested_row_lengths([1, 2, 3], [[2, 0], [1, 2]]),
        ragged.from_tensor(dense, padding=0),
        ragged.from_tensor(dense, lengths=[9, 1]),
        ragged.from_tensor([dense, dense], ragged_rank=2, padding=0),
        tf.ragged.range([2, 0, 3]),
        tf.ragged.range([5, 0], 1.0, [-1.5, 2]),
        tf.ragged.constant([[], []]),
        tf.ragged.constant([1, 2]),
    )


def case_reading(tf):
    matrix, deep, pairs = examples(tf)
    return run(
        tf,
        *[matrix.to_tensor(), deep.to_tensor(-1), pairs.to_tensor([8, 9])],
        *[matrix.value_rowids(), matrix.nrows(), deep.row_lengths(2), pairs.row_lengths(2)],
        *[deep.bounding_shape(), pairs.bounding_shape(2), deep.to_sparse().indices],
        tf.RaggedTensor.from_sparse(matrix.to_sparse()),
        *[
            matrix[2],
            matrix[-2, 1],
            matrix[1:3],
            matrix[:, 1:],
            matrix[:, -2:5],
            deep[2],
            deep[..., :1],
        ],
        *[pairs[:, :, 1], tf.gather(deep, [2, 0]), tf.gather(np.arange(9), deep)],
    )


def case_arithmetic(tf):
    matrix, deep, pairs = examples(tf)
    loss = tf.reduce_sum(tf.square(tf.reduce_mean(matrix, 0))) + tf.reduce_sum(
        matrix.to_tensor()[2]
    )
    return run(
        tf,
        *[1 - matrix * matrix, deep / 2, abs(-matrix), tf.cast(matrix > 2, tf.int32)],
        *[matrix + [[1.0], [2], [3], [4]], pairs * [1, 10], tf.maximum(deep, 3)],  # noqa: RUF005
        tf.where(matrix > 2, matrix, -matrix),
        tf.where([True, False], pairs, -pairs),
        tf.ragged.map_flat_values(tf.nn.embedding_lookup, np.eye(8, 2), deep),
        *[tf.reduce_sum(deep, axis) for axis in (None, 0, 1, -1, [1, 2])],
        *[tf.reduce_max(matrix, 1), tf.reduce_mean(matrix, 1), tf.reduce_mean(deep, 1)],
        *[tf.reduce_prod(pairs, 2), tf.reduce_all(matrix > 1, 1), tf.reduce_any(deep > 4, 0)],
        tf.convert_to_tensor(tf.gradients(loss, matrix.values)[0]),
    )


def case_joining(tf):
    matrix, deep, _ = examples(tf)
    return run(
        tf,
        *[tf.concat([matrix, matrix], 0), tf.concat([tf.ones([4, 1]), matrix], 1)],
        *[tf.concat([deep, deep], -1), tf.stack([matrix, matrix], 1), tf.stack([deep, deep])],
        tf.ragged.boolean_mask(matrix, matrix > 2),
        tf.ragged.boolean_mask(deep, [True, False, True]),
        tf.ragged.boolean_mask(deep, deep > 2),
        tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]]),
    )


def case_text(tf):
    strings = tf.strings
    words = strings.split(WORDS, result_type="RaggedTensor")
    points = strings.unicode_decode(WORDS, "UTF-8")
    return run(
        tf,
        *[words, words.to_tensor("?"), strings.length(words), strings.bytes_split(words)],
        strings.split([WORDS, WORDS], " ", 1, "RaggedTensor"),
        strings.split("a b", result_type="RaggedTensor"),
        tf.string_split(WORDS, "o", result_type="RaggedTensor"),
        *[points, strings.unicode_encode(points, "UTF-8"), strings.unicode_split(words, "UTF-8")],
        strings.ngrams(words, 2),
        strings.ngrams([["a", "b"], ["c", "d"]], [1, 2], "-", ("<", ">")),
    )


def case_feeding(tf):
    x = tf.ragged.placeholder(tf.float32, 1, [2])
    fed = tf.ragged.constant_value([[[1, 2], [3, 4]], []], ragged_rank=1)
    with tf.Session() as session:
        doubled = session.run(tf.cond(x.nrows() > 1, lambda: x * 2, lambda: x), {x: fed})
    return x.shape.as_list(), doubled.to_list(), doubled.shape, doubled.ragged_rank
