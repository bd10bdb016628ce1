"""Ops that only imported models have."""

import numpy as np
import pytest

import graphc
from graphc.graph.registry import OPS
from tests.oracle import assert_matches_tensorflow


def raw(tf, name, attributes, **inputs):
    if tf is graphc:
        return OPS[name](*inputs.values(), **attributes)
    return getattr(tf.raw_ops, name)(**inputs, **attributes)


@pytest.mark.parametrize("ids", [[1, 1, 7, 0], [[1, 1, 4], [0, 3, 9]]])
@pytest.mark.parametrize("kind", ["counts", "weights", "binary"])
def test_dense_bincount(ids, kind):
    def build(tf, ids, weights):
        attributes = {"binary_output": kind == "binary"}
        weights = weights if kind == "weights" else tf.zeros([0])
        return raw(tf, "DenseBincount", attributes, input=ids, size=4, weights=weights)

    assert_matches_tensorflow(build, ids, np.float32(ids) + 0.5)


@pytest.mark.parametrize(
    ("shape", "kinds", "partitions"),
    [
        (-1, ["ROW_SPLITS"], [[0, 3, 3, 5]]),
        ([4, 2, 2], ["ROW_SPLITS"], [[0, 3, 3, 5]]),
        ([-1, 4, -1], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"], [4, [0, 0, 2, 2, 2]]),
        ([-1, 1, -1, 2], ["ROW_SPLITS", "ROW_SPLITS"], [[0, 2, 3], [0, 1, 4, 5]]),
    ],
)
def test_ragged_to_dense(shape, kinds, partitions):
    def build(tf, values, *partitions):
        inputs = {
            "values": values,
            "default_value": -1.0,
            "row_partition_tensors": list(partitions),
        }
        return raw(
            tf, "RaggedTensorToTensor", {"row_partition_types": kinds}, shape=shape, **inputs
        )

    assert_matches_tensorflow(build, np.arange(10, dtype=np.float32).reshape(5, 2), *partitions)


def test_ragged_to_sparse():
    def build(tf, values, *splits):
        inputs = {"rt_nested_splits": list(splits), "rt_dense_values": values}
        return list(raw(tf, "RaggedTensorToSparse", {}, **inputs))

    assert_matches_tensorflow(build, np.arange(10.0).reshape(5, 2), [0, 2, 2, 3], [0, 1, 4, 5])


@pytest.mark.parametrize(("widths", "pad"), [([1, 2], 0), ([3], -1), ([5], 1), ([4], 0)])
def test_ngrams(widths, pad):
    texts = {"separator": "_", "left_pad": "<", "right_pad": ">"}
    options = {**texts, "ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": True}

    def build(tf, words, splits):
        return list(raw(tf, "StringNGrams", options, data=words, data_splits=splits))

    assert_matches_tensorflow(build, np.array([b"a", b"b", b"c", b"d"], object), [0, 3, 3, 4])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_decode_image(dtype):
    def build(tf, pixels):
        options = {"channels": 3, "dtype": tf.as_dtype(dtype)}
        return raw(tf, "DecodeImage", options, contents=tf.image.encode_png(pixels))

    assert_matches_tensorflow(build, np.arange(36, dtype=np.uint8).reshape(3, 4, 3), ways=["fed"])


@pytest.mark.parametrize("name", ["StatelessRandomUniformV2", "StatelessRandomNormalV2"])
def test_random_numbers_from_a_key_and_a_counter(name):
    def build(tf, seed):
        key, counter = raw(tf, "StatelessRandomGetKeyCounter", {}, seed=seed)
        counters = counter, tf.constant([5, 9], tf.uint64)
        return [raw(tf, name, {}, shape=[2, 5], key=key, counter=x, alg=3) for x in counters]

    assert_matches_tensorflow(build, [3, 4])
