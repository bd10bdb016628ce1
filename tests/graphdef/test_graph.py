"""Graphs, operations, tensors, shapes and dtypes. The expected names and reprs are TensorFlow 1.15's."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

import graphc as tf
from graphc import Dimension, TensorShape
from tests.oracle import tensorflow

THIS_LINE = r"test_graph\.py:\d+"


def test_reprs():
    x = tf.placeholder(tf.float32, [None, 2], "x")
    assert repr(x) == "<tf.Tensor 'x:0' shape=(?, 2) dtype=float32>"
    assert str(x) == 'Tensor("x:0", shape=(?, 2), dtype=float32)'
    assert repr(x.op) == "<tf.Operation 'x' type=Placeholder>"
    assert str(x.op).startswith('name: "x"\nop: "Placeholder"\n')
    assert repr(x.shape) == "TensorShape([Dimension(None), Dimension(2)])"
    assert str(tf.placeholder("int32")) == 'Tensor("Placeholder:0", dtype=int32)'
    assert (repr(tf.float32), str(tf.float32)) == ("tf.float32", "<dtype: 'float32'>")


def test_names_are_unique_whatever_their_case():
    given = ["a", "a", "A", "a_1", "a", "b/", "a_2"]
    made = [tf.constant(1, name=name).op.name for name in given]
    assert made == ["a", "a_1", "A_2", "a_1_1", "a_3", "b", "a_2_1"]
    with pytest.raises(ValueError, match="Duplicate node name"):
        tf.constant(1, name="b/")
    with pytest.raises(ValueError, match="not a valid"):
        tf.constant(1, name="a b")


def test_name_scopes(fresh_graph):
    def entered(*arguments):
        with tf.name_scope(*arguments) as scope:
            return scope

    with tf.name_scope("a"):
        assert [entered(x) for x in ["b", "b", None, "", "x/"]] == ["a/b/", "a/b_1/", "", "", "x/"]
        assert entered(None, "default") == "a/default/"
        tf.add(1, 2)
    assert [op.name for op in fresh_graph.get_operations()] == ["a/Add/x", "a/Add/y", "a/Add"]


def test_each_thread_has_its_own_scopes(fresh_graph):
    def build():
        with fresh_graph.as_default():
            tf.no_op("other")

    with tf.name_scope("scope"), tf.control_dependencies([tf.no_op()]):
        thread = threading.Thread(target=build)
        thread.start()
        thread.join()
    assert fresh_graph.get_operation_by_name("other").control_inputs == []


def test_operations(fresh_graph):
    a = tf.constant([[1.0]])
    product = tf.matmul(a, a, transpose_b=True)
    op = product.op
    assert (op.type, op.inputs, op.outputs, op.graph) == ("MatMul", [a, a], [product], fresh_graph)
    assert (op.get_attr("transpose_b"), op.get_attr("T")) == (True, tf.float32)
    assert tf.make_ndarray(a.op.get_attr("value")).tolist() == [[1.0]]
    assert a.consumers() == [op, op]
    with pytest.raises(ValueError, match="no attr named 'x'"):
        op.get_attr("x")


def test_create_op(fresh_graph, sess):
    attributes = {"N": tf.AttrValue(i=2), "axis": tf.AttrValue(i=1)}
    op = fresh_graph.create_op("Pack", [tf.constant([1]), tf.constant([2])], attrs=attributes)
    assert (op.name, sess.run(op.outputs[0]).tolist()) == ("Pack", [[1, 2]])


@pytest.mark.parametrize(
    ("method", "name", "error"),
    [
        ("get_tensor_by_name", "c:1", KeyError),
        ("get_tensor_by_name", "c", ValueError),
        ("get_operation_by_name", "d", KeyError),
        ("get_operation_by_name", "c:0", ValueError),
        ("as_graph_element", 1, TypeError),
    ],
)
def test_failed_look_ups(fresh_graph, method, name, error):
    tf.constant(1, name="c")
    with pytest.raises(error):
        getattr(fresh_graph, method)(name)


def test_ops_join_the_graph_of_their_inputs(fresh_graph):
    with tf.Graph().as_default() as other:
        x = tf.constant(1)
    assert ((x + 1).graph, fresh_graph.version) == (other, 0)
    with pytest.raises(ValueError, match="another graph"):
        x + tf.constant(1)


def test_a_finalized_graph_cannot_change(fresh_graph):
    fresh_graph.finalize()
    for change in (tf.no_op, lambda: tf.add_to_collection("key", 1)):
        with pytest.raises(RuntimeError, match="finalized"):
            change()


def test_control_dependencies_nest_and_clear():
    a, b = tf.no_op(), tf.constant(1)
    with tf.control_dependencies([a]), tf.control_dependencies([b]):
        assert tf.no_op().control_inputs == [a, b.op]
        with tf.control_dependencies(None):
            assert tf.no_op().control_inputs == []
    assert tf.group(a, [b]).control_inputs == [a, b.op]


def test_devices_merge(fresh_graph):
    with tf.device("/job:a"), tf.device("gpu:1"):
        x = tf.constant(1)
        with tf.device(None):
            assert tf.no_op().device == ""
    with tf.colocate_with(x), tf.container("experiment"):
        assert tf.no_op().device == x.device == "/job:a/device:GPU:1"
    with pytest.raises(ValueError, match="Unknown attribute"):
        tf.device("/foo:0")


def test_device_functions_see_each_op():
    def place(op):
        return "/cpu:0" if op.type == "Const" else op.device

    def devices(tf):
        with tf.Graph().as_default(), tf.device("/job:a"), tf.device(place), tf.device("/gpu:1"):
            return tf.constant(1).device, tf.no_op().device

    assert devices(tf) == devices(tensorflow())


def test_collections(fresh_graph):
    x = tf.constant(1, name="a/b")
    tf.add_to_collections(["k", "k", "l"], x)
    tf.add_to_collection("k", 3)
    tf.get_collection("k").clear()
    assert (tf.get_collection("k"), tf.get_collection("k", "a")) == ([x, 3], [x])
    tf.get_collection_ref("k").pop()
    fresh_graph.clear_collection("l")
    assert (tf.get_collection("k"), fresh_graph.collections) == ([x], ["k"])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, "int32"),
        (2**40, "int64"),
        ([1, 2.5], "float32"),
        ([], "float32"),
        (1j, "complex128"),
        (True, "bool"),
        (["a", b"b"], "string"),
        (np.zeros(2), "float64"),
        ([np.int8(1)], "int8"),
        ([Dimension(1), 2], "int32"),
        (TensorShape([]), "int32"),
    ],
)
def test_the_dtype_of_a_constant(value, dtype):
    assert tf.constant(value).dtype.name == dtype


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((1.5, tf.int32), TypeError),
        ((1, tf.bool), TypeError),
        ((1, tf.string), TypeError),
        (("a", tf.float32), TypeError),
        ((300, tf.uint8), ValueError),
        ((None,), ValueError),
        (([[1], [1, 2]],), ValueError),
        (([1, 2, 3], None, [2]), ValueError),
        (([1, 2], None, [2, 1], "c", True), TypeError),
    ],
)
def test_impossible_constants(arguments, error):
    with pytest.raises(error):
        tf.constant(*arguments)


def test_constants_are_copied_and_filled(sess):
    array = np.array([1, 2])
    constants = [tf.constant(array, shape=[2, 2]), tf.constant([], tf.string, [1])]
    array[0] = 9
    assert [x.tolist() for x in sess.run(constants)] == [[[1, 2], [2, 2]], [b""]]


def test_lists_with_tensors_are_packed(sess):
    packed = tf.convert_to_tensor([[tf.constant(1.0), 2], [3, 4]], name="p")
    assert (packed.name, packed.eval().tolist()) == ("p:0", [[1, 2], [3, 4]])
    with pytest.raises(TypeError, match="Python or NumPy value"):
        tf.constant([packed])


def test_errors_name_the_tensor_and_the_line():
    x, n = tf.placeholder(tf.float32, [2, 3], "x"), tf.constant(1, name="n")
    with pytest.raises(ValueError, match=rf"MatMul 'y' \(.*{THIS_LINE}\).*x:0 \(2, 3\)"):
        tf.matmul(x, x, name="y")
    with pytest.raises(TypeError, match=rf"{THIS_LINE}.*n:0.*int32.*float32"):
        x + n
    with pytest.raises(TypeError, match=rf"{THIS_LINE}.*Expected int32, got 1.5"):
        n * 1.5
    with pytest.raises(ValueError, match=r"x:0"):
        x.set_shape([3, None])


@pytest.mark.parametrize("misuse", [bool, list, len, int])
def test_a_tensor_is_not_a_python_value(misuse):
    with pytest.raises(TypeError):
        misuse(tf.placeholder(tf.int32, [None]))


def test_static_shapes_follow_values_and_not_only_shapes():
    x = tf.placeholder(tf.float32, [6, None])
    for target in ([2, 3, -1], [3, 2, -1], [2, 3, -1]):
        assert tf.reshape(x, target).shape == [*target[:2], None]
    assert [tf.reduce_sum(x, axis).shape.as_list() for axis in (0, 1, 0)] == [[None], [6], [None]]
    assert tf.get_static_value(tf.shape(x)) is None
    assert tf.get_static_value(tf.shape(x), partial=True).tolist() == [6, None]


def test_dimensions():
    two, unknown = Dimension(2), Dimension(None)
    assert [x.value for x in (two + 1, 6 // two, two * unknown, two * 2.0)] == [3, 3, None, 4]
    assert (two == 2, two == unknown, two < 3, [0] * two) == (True, None, True, [0, 0])
    with pytest.raises(ValueError, match=">= 0"):
        two - 3
    with pytest.raises(TypeError, match="not known"):
        int(unknown)


def test_shapes():
    partial, unknown = TensorShape([None, 2]), TensorShape(None)
    assert (str(partial), str(unknown), str(partial[1:])) == ("(?, 2)", "<unknown>", "(2,)")
    assert (partial.ndims, unknown.ndims, partial[1].value, unknown[0].value) == (2, None, 2, None)
    assert partial.merge_with([3, None]).num_elements() == 6
    assert partial.concatenate([4]).as_list() == [None, 2, 4]
    assert unknown[:2].as_list() == unknown.with_rank(2).as_list() == [None, None]
    assert not partial.is_compatible_with([2, 3])
    assert [TensorShape(x.as_proto()) for x in (partial, unknown)] == [partial, unknown]
    for misuse in (unknown.as_list, partial.assert_is_fully_defined, lambda: TensorShape([-1])):
        with pytest.raises(ValueError):
            misuse()


def test_dtypes():
    assert {tf.as_dtype(x) for x in ("float", "float32", np.float32, float, 1)} == {tf.float32}
    assert tf.float32 == np.float32 and tf.float32 != tf.float32._as_ref
    assert tf.float32.is_compatible_with(tf.float32._as_ref)
    assert (tf.int8.min, tf.uint8.limits, tf.float64.size) == (-128, (0, 255), 8)
    assert pickle.loads(pickle.dumps(tf.dtypes.half)) is tf.float16
    with pytest.raises(TypeError, match="Cannot convert"):
        tf.as_dtype("float33")


def test_building_a_graph_loads_no_heavy_package():
    program = """
import sys, graphc as tf
tf.train.AdamOptimizer().minimize(tf.nn.relu(tf.get_variable("x", [2])))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "graphc.tf.train" in loaded
    assert not {"llvmlite.binding", "google.protobuf", "networkx", "scipy"} & set(loaded)
