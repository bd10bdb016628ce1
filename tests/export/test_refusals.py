import pytest

import graphc as tf


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: tf.py_func(abs, [x], tf.int32, name="odd").op, "PyFunc op odd: it runs only in"),
        (lambda x: tf.as_string(x, name="odd"), "AsString op odd: it runs only in"),
        (lambda x: tf.constant("text", name="odd"), "Const op odd: strings"),
        (
            lambda x: tf.gradients(tf.sin(y := tf.placeholder(tf.float32, [], "odd")), y),
            "odd: it is not among the inputs",
        ),
        (lambda x: tf.reduce_sum(tf.ones([2, 3]), x), "op x: it decides a rank or an axis"),
        (lambda x: x + tf.Variable(1, name="odd"), "odd: a variable must be initialised"),
    ],
)
def test_what_needs_python_is_refused_with_its_line(sess, tmp_path, build, reason):
    x = tf.placeholder(tf.int32, [], name="x")
    with pytest.raises(tf.errors.UnimplementedError, match=rf"(?s){reason}.*test_refusals.py:\d+"):
        tf.compile(build(x), x).export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bad_options_are_named(sess, tmp_path):
    x, unranked = tf.placeholder(tf.int32, [None, 2]), tf.placeholder(tf.int32, name="unranked")
    function = tf.compile(x + 1, x)
    for options, message in [
        ({"name": "../net"}, "cannot name a library"),
        ({"target": "z80"}, "the targets are"),
        ({"weights": "none"}, "weights must be"),
        ({"target": "wasm32", "threads": 4}, "4 threads"),
        ({"shapes": {x: [1, 3]}}, "cannot have"),
        ({"shapes": {x: [-1, 2]}}, "-1"),
        ({"shapes": {unranked: []}}, "not an input"),
    ]:
        with pytest.raises(ValueError, match=message):
            function.export(tmp_path, **options)
    for functions, message in [
        ({}, "one session"),
        ({"a": function, "b": tf.compile(x, x, tf.Session())}, "one session"),
        ({"reset": function}, "net_reset would name two things"),
        ({"a b": function}, "cannot name an entry point"),
        ({"run": tf.compile(unranked, unranked)}, "rank of unranked"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.export_library(functions, tmp_path, target="native")
    with pytest.raises(FileNotFoundError, match="no exported library"):
        tf.load(tmp_path)
