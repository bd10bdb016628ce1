"""Importing plain graphs: names, input maps, and files that are wrong."""

import ml_dtypes
import numpy as np
import pytest
from google.protobuf import text_format

import graphc as tf
from tests.oracle import assert_same, tensorflow


def parse(text):
    return text_format.Parse(text, tf.GraphDef())


def constant(name, tensor="dtype: DT_FLOAT float_val: 1", dtype="DT_FLOAT"):
    return f"""node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: {dtype} }} }}
                      attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}"""


def node(name, op, *inputs, **attributes):
    edges = " ".join(f"input: '{x}'" for x in inputs)
    values = " ".join(f"attr {{ key: '{k}' value {{ {v} }} }}" for k, v in attributes.items())
    return f"node {{ name: '{name}' op: '{op}' {edges} {values} }}"


def names():
    return [op.name for op in tf.get_default_graph().get_operations()]


@pytest.fixture(scope="module")
def doubling():
    real = tensorflow()
    with real.Graph().as_default() as graph:
        x = real.placeholder(real.float32, [None], "x")
        with real.control_dependencies([x]):
            real.multiply(x, real.constant(2.0), "y")
    return graph.as_graph_def()


def test_prefixes_and_clashes_are_named_as_in_tensorflow(doubling):
    def import_often(module):
        with module.Graph().as_default() as graph:
            for name in [None, None, "a", "a/", "", ""]:
                module.import_graph_def(doubling, name=name)
            with module.name_scope("outer"):
                module.import_graph_def(doubling, name="b")
            module.no_op("y")
            return {op.name for op in graph.get_operations()}

    assert import_often(tf) == import_often(tensorflow())


def test_input_map_and_return_elements(doubling, sess):
    z = tf.placeholder(tf.float32, [2])
    y, op, x = tf.import_graph_def(doubling, {"x:0": z}, ["y:0", "y", "x:0"])
    assert (y.name, op, x, y.shape) == ("import/y:0", y.op, z, [2])
    assert_same(sess.run(y, {z: [1, 2]}), np.float32([2, 4]))
    (y,) = tf.import_graph_def(doubling, {"x": np.float32([5])}, ["y:0"])
    assert_same(sess.run(y), np.float32([10]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_map": {"nothing:0": 1.0}}, "not found in graph_def.*nothing"),
        ({"input_map": {"x:1": 1.0}}, "'x:1' is not in graph_def"),
        ({"input_map": {"x:0": [1]}}, "another dtype"),
        ({"return_elements": ["nothing"]}, "'nothing' not found"),
        ({"return_elements": ["y:3"]}, "'y:3' is not in graph_def"),
    ],
)
def test_bad_arguments_leave_the_graph_as_it_was(doubling, arguments, message):
    with pytest.raises(ValueError, match=message):
        tf.import_graph_def(doubling, **arguments)
    assert names() == []
    tf.import_graph_def(doubling)
    assert names()[0] == "import/x"


def test_a_failed_import_leaves_no_consumers():
    z = tf.constant([1.0, 2.0])
    three = constant("c", "dtype: DT_FLOAT tensor_shape { dim { size: 3 } }")
    text = constant("x") + three + node("n", "Neg", "x") + node("sum", "Add", "n", "c")
    with pytest.raises(ValueError, match=r"Add 'import/sum' \(.*test_import.py:\d+\)"):
        tf.import_graph_def(parse(text), {"x": z})
    assert (names(), z.consumers()) == (["Const"], [])


def test_all_that_is_unsupported_is_listed_at_once():
    text = (
        constant("c")
        + node("a", "Frobnicate", "c")
        + node("b", "Frobnicate", "c")
        + node("d", "Transmogrify")
        + node("e", "Neg", "c", wobble="b: true")
        + constant("q", "dtype: DT_QINT8", "DT_QINT8")
    )
    with pytest.raises(tf.errors.NotFoundError) as failure:
        tf.import_graph_def(parse(text))
    for part in ["Frobnicate: 'a' and 1 more", "Transmogrify: 'd'", "wobble=True", "DT_QINT8"]:
        assert part in failure.value.message
    assert names() == []


def test_an_undeclared_attribute_must_be_harmless_or_hold_the_default():
    def graph(**attributes):
        return parse(constant("c") + node("n", "Neg", "c", **attributes))

    tf.import_graph_def(graph(Truncate="b: false", use_cudnn_on_gpu="b: false", _hint="i: 3"))
    with pytest.raises(tf.errors.NotFoundError, match="Neg with Truncate=True"):
        tf.import_graph_def(graph(Truncate="b: true"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (constant("c"), "'c' is not unique"),
        (node("n", "Neg", "missing"), "'missing:0' is not in graph_def"),
        (node("n", "Neg", "c:1"), "'c:1' is not in graph_def"),
        (node("n", "NoOp", "^missing"), "missing' is not in graph_def"),
        (node("n", "Neg"), "lacks its input 'x'"),
        (node("n", "Neg", "c", "c"), "takes 1 inputs, but has 2"),
        (node("n", "Neg", "c", T="type: DT_INT32"), "does not match type int32"),
        (node("n", "Neg", "c", T="i: 3"), "'n'.*'T'"),
        (node("n", "AddN", "c", N="i: 1000000000000"), "lacks its input"),
        (node("n", "Unpack", "c", num="i: 1000000000000"), "impossible number of outputs"),
        (node("n", "Pack", "c", N="i: 1", axis="s: 'one'"), "'n'.*'axis'"),
        (node("n", "Const", dtype="type: DT_FLOAT"), "lacks the attribute 'value'"),
        (constant("n", dtype="DT_INT32"), "holds float32"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), "cycle"),
        (node("m", "Merge", "c", "c"), "not part of a cond or a while_loop"),
        (node("e", "Exit", "c"), "not part of a cond or a while_loop"),
        (node("e", "Enter", "c"), "frame_name"),
        (node("i", "If", "c"), "lacks the attribute 'then_branch'"),
        (node("i", "Case"), "has no branches"),
        (node("p", "PartitionedCall", f="func { name: 'f' }"), "not in the graph's library"),
        (node("a b", "NoOp"), "not a valid node name"),
    ],
)
def test_malformed_graphs(text, message):
    with pytest.raises(ValueError, match=message):
        tf.import_graph_def(parse(constant("c") + text))
    assert names() == []


@pytest.mark.parametrize("depth", [0, 40])
def test_functions_that_expand_without_end(depth):
    graph_def = parse(node("call", "f0"))
    for level in range(depth + 1):
        function = graph_def.library.function.add(signature={"name": f"f{level}"})
        for name in "ab":
            callee = "f0" if not depth else "NoOp" if level == depth else f"f{level + 1}"
            function.node_def.add(name=name, op=callee)
    with pytest.raises(ValueError, match="recursive, or too large"):
        tf.import_graph_def(graph_def)


def test_a_loaded_graph_never_runs_python():
    tf.py_func(lambda: 1, [], tf.int64)
    with pytest.raises(tf.errors.NotFoundError, match="PyFunc with a Python function"):
        tf.import_graph_def(tf.get_default_graph().as_graph_def())


def test_two_nodes_cannot_share_a_variable():
    attributes = {"dtype": "type: DT_FLOAT", "shape": "shape {}", "shared_name": "s: 'v'"}
    text = node("a", "VariableV2", **attributes) + node("b", "VariableV2", **attributes)
    with pytest.raises(tf.errors.UnimplementedError, match="share one variable"):
        tf.import_graph_def(parse(text))


@pytest.mark.parametrize(("version", "shape"), [(21, None), (22, [])])
def test_old_files_write_an_unknown_shape_as_a_scalar(version, shape):
    text = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}")
    graph_def = parse(f"{text} versions {{ producer: {version} }}")
    assert tf.import_graph_def(graph_def, return_elements=["x:0"])[0].shape == shape


def test_an_imported_variable_is_read_when_its_consumer_runs(sess):
    real = tensorflow()
    with real.Graph().as_default() as graph:
        v = real.Variable(1, name="v")
        with real.control_dependencies([v.assign_add(1)]):
            real.multiply(v, real.constant(10), "y")
    tf.import_graph_def(graph.as_graph_def(), name="")
    sess.run("v/Assign")
    assert [sess.run("y:0"), sess.run("y:0")] == [20, 30]


def test_a_long_chain_in_reverse_order():
    graph_def = parse(constant("n0"))
    for at in range(5000, 0, -1):
        graph_def.node.add(name=f"n{at}", op="Neg", input=[f"n{at - 1}"])
    tf.import_graph_def(graph_def, name="")
    assert names() == [f"n{at}" for at in range(5001)]


DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", ml_dtypes.bfloat16, "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensor_protos_agree_with_tensorflow(dtype):
    values = np.array([[-3.5, 0, 1], [2, 77, -1]])
    values = values * (1 + 2j) if "complex" in str(dtype) else values
    values = (values.astype(np.int64) if "int" in str(dtype) else values).astype(dtype)
    for array in [values, values[0, 0], values[:0]]:
        assert_same(tf.make_ndarray(tensorflow().make_tensor_proto(array)), array, 0, 0)
        assert_same(tensorflow().make_ndarray(tf.make_tensor_proto(array)), array, 0, 0)


def test_the_last_value_of_a_tensor_proto_repeats():
    proto = tensorflow().make_tensor_proto([b"a\0", b"b"], shape=[3])
    assert tf.make_ndarray(proto).tolist() == [b"a\0", b"b", b"b"]
    uniform = tf.make_tensor_proto(0.5, shape=[1000, 1000])
    assert uniform.ByteSize() < 100
    assert (tf.make_ndarray(uniform) == 0.5).all()


@pytest.mark.parametrize(
    ("sizes", "rest", "message"),
    [
        ([2**40], "float_val: 1", "too large"),
        ([2**30], "float_val: [1, 2]", "too large"),
        ([2**62, 2**62, 0], "", "too large"),
        ([2**40], "tensor_content: 'abcd'", "4 bytes cannot be"),
        ([-1], "", "must be known"),
        ([1], "float_val: [1, 2]", "Too many elements"),
    ],
)
def test_impossible_tensors(sizes, rest, message):
    dims = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    with pytest.raises(ValueError, match=f"'c'.*{message}"):
        tf.import_graph_def(
            parse(constant("c", f"dtype: DT_FLOAT tensor_shape {{ {dims} }} {rest}"))
        )


@pytest.mark.parametrize("as_text", [True, False])
def test_files_are_read_in_either_form_unless_cut_short(doubling, tmp_path, as_text):
    path = tmp_path / "new" / "model"
    assert tf.io.write_graph(doubling, tmp_path / "new", "model", as_text) == str(path)
    assert list(path.parent.iterdir()) == [path]
    assert [x.name for x in tf.read_graph_def(path).node] == [x.name for x in doubling.node]
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ValueError, match="model is truncated, or is not a GraphDef"):
        tf.read_graph_def(path)


@pytest.mark.parametrize(
    "data", [b"", b"\x89PNG\r\n\x1a\n\0\0", b"<html></html>", b"\xff\xfe", b"\x08\x01\x12\x00"]
)
def test_foreign_files(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match="not a GraphDef"):
        tf.read_graph_def(tmp_path / "file")


def test_only_a_graph_def_is_imported():
    with pytest.raises(TypeError, match="must be a GraphDef"):
        tf.import_graph_def(b"bytes")
