import numpy as np
import pytest
from PIL import Image

import graphc as tf
from graphc import ir
from graphc.api import STAGES


def test_one_output_is_a_bare_array():
    x = tf.placeholder(tf.float32, [None])
    for outputs in (x * 2, [x * 2]):
        assert tf.compile(outputs, [x])([1, 2]).tolist() == [2, 4]


def test_outputs_keep_their_structure_and_names_work():
    x, y = tf.placeholder(tf.int32, [], name="x"), tf.placeholder(tf.int32, [], name="y")
    assert tf.compile({"sum": x + y, "rest": (x - y, "x:0")}, ["x:0", y])(5, 3) == {
        "sum": 8,
        "rest": (2, 5),
    }


def test_variables_are_the_sessions(sess):
    count, step = tf.Variable(10), tf.placeholder(tf.int32, [])
    sess.run(count.initializer)
    bump = tf.compile(tf.assign_add(count, step), step, sess)
    assert [bump(1), bump(2), sess.run(count)] == [11, 13, 13]


def test_without_a_session_variables_start_at_their_initial_values():
    count = tf.Variable(10)
    first, second = (tf.compile(tf.assign_add(count, 1)) for _ in range(2))
    assert [first(), first(), second()] == [11, 12, 11]


def test_every_stage_has_text():
    x = tf.placeholder(tf.float32, [None, 16], name="x")
    function = tf.compile(tf.tanh(tf.matmul(x, np.eye(16, dtype=np.float32), name="layer")), x)
    texts = {stage: function.ir(stage) for stage in STAGES}
    assert "layer:0 float32(?, 16) = MatMul(x:0" in texts["graph"]
    assert "%x: f32[n, 16]" in texts["ssa"] and "test_api.py" in texts["ssa"]
    assert texts["optimized"].count("= fused") == 1
    assert "# layer, Tanh" in texts["loops"]
    assert "llvm.fmuladd" in texts["llvm"] and "dot_0" in texts["asm"]
    function(np.ones((3, 16)))
    assert "%x: f32[3, 16]" in function.ir("ssa")
    assert isinstance(ir.parse(tf.compile(x + 1, x).ir("ssa")), ir.Function)


def test_mistakes_are_named():
    x = tf.placeholder(tf.int32, name="pixels")
    function = tf.compile(x + 1, x)
    with pytest.raises(TypeError, match="pixels"):
        function()
    with pytest.raises(ValueError, match=r"pixels.*test_api.py:\d+.*1.7 would lose"):
        function(1.7)
    with pytest.raises(ValueError, match="rank of pixels"):
        function.ir("ssa")
    with pytest.raises(ValueError, match="the stages are"):
        function.ir("sass")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda x: tf.Session(x.graph), "name graph= and config="),
        (lambda x: tf.Session().run(x, np.ones(2)), "feed_dict must map tensors to values"),
        (lambda x: tf.reshape(x, -1, 2), "Is an argument out of place"),
        (lambda x: tf.compile(x * 2)(np.ones(2)), "give compile.. its inputs"),
        (lambda x: tf.compile(lambda y: y), "graphc.function"),
        (lambda x: tf.compile(x.graph.as_graph_def()), "not a GraphDef"),
    ],
)
def test_a_misplaced_argument_is_named(mistake, cause):
    with pytest.raises(TypeError, match=cause):
        mistake(tf.placeholder(tf.float32, [2]))


def test_a_function_takes_an_image():
    assert tf.function(tf.reduce_max)(Image.new("L", (2, 3), 7)) == 7
