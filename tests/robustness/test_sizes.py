"""Sizes at which a narrow integer or a backtracking matcher would give out."""

import numpy as np
import pytest

import graphc as tf

LONG = 2**31 + 1


@pytest.mark.parametrize("earlier", [[], [1, 2, 3, 4]])
@pytest.mark.parametrize(
    "ask", [tf.shape, tf.size, tf.nn.top_k, lambda x: tf.argmax(x, output_type=tf.int32)]
)
def test_a_size_never_wraps_around(sess, ask, earlier):
    x = tf.placeholder(tf.uint8, [None])
    answer = ask(x)
    for size in earlier:
        sess.run(answer, {x: np.zeros(size, np.uint8)})
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large for int32"):
        sess.run(answer, {x: np.zeros(LONG, np.uint8)})


def test_a_computed_size_never_wraps_around(sess, tmp_path):
    """The tensor is never stored, so it can be as large as the feeds say."""
    x, rows = tf.placeholder(tf.uint8, [None]), tf.placeholder(tf.int64, [])
    count = tf.size(tf.broadcast_to(x, [rows, tf.size(x, out_type=tf.int64)]), name="count")
    function = tf.compile(count, [x, rows], sess)
    function.export(tmp_path, target="native")
    for call in (function, tf.load(tmp_path)):
        assert [call(np.zeros(n, np.uint8), 2**16) for n in (1, 2, 3)] == [2**16, 2**17, 3 * 2**16]
        with pytest.raises(tf.errors.InvalidArgumentError, match="too large for int32"):
            call(np.zeros(2**15, np.uint8), 2**16)


def test_long_tensors_can_be_imitated(sess):
    x = tf.placeholder(tf.uint8, [None])
    assert sess.run((tf.ones_like(x) + x)[-1], {x: np.zeros(LONG, np.uint8)}) == 1


def test_patterns_do_not_backtrack(sess):
    text = tf.constant("a" * 5000 + "!")
    assert not sess.run(tf.strings.regex_full_match(text, "(a+)+"))
    assert sess.run(tf.regex_replace(text, "(a|aa)*b|a", "")) == b"!"


def test_a_text_graph_nested_without_end_is_refused(tmp_path):
    nested = 'attr { key: "a" value { func {' * 3000 + "}}}" * 3000
    (tmp_path / "g.pbtxt").write_text(f'node {{ name: "a" op: "NoOp" {nested} }}')
    with pytest.raises(ValueError, match=r"g\.pbtxt"):
        tf.compile(tmp_path / "g.pbtxt")
