"""What graphc writes, as TensorFlow and graphc read it."""

import numpy as np
import pytest

import graphc as tf
from graphc.models import attributes
from tests import op_table
from tests.oracle import assert_same, tensorflow

IMAGES = np.random.default_rng(0).normal(size=(3, 6, 6, 2)).astype(np.float32)
REWRITTEN_ON_EXPORT = {"If", "PyFunc", "While"}


def run_with(module, graph_def, fetches, feeds):
    with module.Graph().as_default(), module.Session() as session:
        module.import_graph_def(module.GraphDef.FromString(graph_def.SerializeToString()), name="")
        return session.run(fetches, feeds)


def classifier():
    x = tf.placeholder(tf.float32, [None, 6, 6, 2], "x")
    kernel = tf.Variable(tf.random_normal([3, 3, 2, 4], seed=1), name="kernel")
    weights = tf.Variable(tf.random_normal([36, 5], seed=2), name="weights")
    features = tf.nn.leaky_relu(tf.nn.conv2d(x, kernel, [1, 1, 1, 1], "SAME"), alpha=1)
    pooled = tf.reshape(tf.nn.max_pool(features, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), [-1, 36])
    logits = tf.cond(x[0, 0, 0, 0] > 0, lambda: pooled @ weights, lambda: -pooled @ weights)
    y = tf.nn.softmax(logits * 0.1, name="y")
    (gradient,) = tf.gradients(tf.reduce_sum(y[:, 0]), weights)
    return y, tf.assign_sub(weights, gradient, name="step")


def test_tensorflow_runs_a_trained_and_frozen_model(sess):
    y, step = classifier()
    sess.run(tf.global_variables_initializer())
    sess.run(step, {"x:0": IMAGES})
    frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph.as_graph_def(), ["y"])
    assert not {"VariableV2", "Gradients", "Assign"} & {node.op for node in frozen.node}
    lean = tf.graph_util.remove_training_nodes(frozen)
    assert "kernel/read" not in {node.name for node in lean.node}
    for module in (tensorflow(), tf):
        for graph_def in (frozen, lean):
            got = run_with(module, graph_def, "y:0", {"x:0": IMAGES})
            assert_same(got, sess.run(y, {"x:0": IMAGES}))


def test_a_graph_with_gradients_trains_alike_after_a_round_trip(fresh_graph):
    classifier()
    tf.global_variables_initializer()
    with tf.Graph().as_default() as copy:
        tf.import_graph_def(fresh_graph.as_graph_def(add_shapes=True), name="")
    results = []
    for graph in (fresh_graph, copy):
        with tf.Session(graph=graph) as session:
            session.run("init")
            results.append([session.run("step:0", {"x:0": IMAGES}) for _ in range(2)])
    assert_same(*results)
    assert not np.allclose(*results[0])


def test_a_gradient_function_is_not_lost_silently(fresh_graph):
    @tf.custom_gradient
    def reversed_gradient(x):
        return x, lambda g: -g

    x = tf.placeholder(tf.float32, [], "x")
    y = tf.multiply(reversed_gradient(x), 2, "y")
    tf.gradients(y, x)
    graph_def = fresh_graph.as_graph_def()
    with pytest.raises(tf.errors.UnimplementedError, match="gradient function"):
        tf.import_graph_def(graph_def)
    forward = tf.graph_util.extract_sub_graph(graph_def, [y.op.name])
    assert [run_with(module, forward, y.name, {"x:0": 3}) for module in (tf, tensorflow())] == [
        6,
        6,
    ]


def test_freezing_resource_variables(sess):
    real = tensorflow()
    with real.Graph().as_default() as graph:
        table = real.Variable([[1.0, 2], [3, 4]], use_resource=True, name="table")
        real.add(real.gather(table, [1]) + real.gather_nd(table, [0, 1]), table, "y")
    tf.import_graph_def(graph.as_graph_def(), name="")
    sess.run("table/Assign")
    frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph.as_graph_def(), ["y"])
    assert_same(run_with(real, frozen, "y:0", {}), np.float32([[6, 8], [8, 10]]))


def test_only_chosen_variables_are_frozen(sess):
    tf.add(tf.Variable(1, name="a"), tf.Variable(2, name="b"), "y")
    sess.run(tf.global_variables_initializer())
    for choice in [{"variable_names_whitelist": ["a"]}, {"variable_names_blacklist": ["b"]}]:
        graph_def = sess.graph.as_graph_def()
        frozen = tf.graph_util.convert_variables_to_constants(sess, graph_def, ["y"], **choice)
        kinds = {node.name: node.op for node in frozen.node}
        assert (kinds["a"], kinds["b"]) == ("Const", "VariableV2")


def test_extract_sub_graph_keeps_control_inputs_and_drops_unused_functions(fresh_graph):
    a, b = tf.constant(1, name="a"), tf.constant(2, name="b")
    tf.cond(a > b, lambda: a, lambda: b)
    with tf.control_dependencies([b]):
        tf.negative(a, "y")
    part = tf.graph_util.extract_sub_graph(fresh_graph.as_graph_def(), ["y"])
    assert ([node.name for node in part.node], len(part.library.function)) == (["a", "b", "y"], 0)
    with pytest.raises(AssertionError, match="z is not in graph"):
        tf.graph_util.extract_sub_graph(part, ["z"])


def test_remove_training_nodes_keeps_what_is_protected_or_waited_for(fresh_graph):
    plain = tf.check_numerics(tf.identity(tf.constant(1.0, name="c"), "plain"), "", "check")
    with tf.control_dependencies([tf.identity(plain, "awaited")]):
        tf.identity(tf.negative(plain, "y"), "guarded")
    tf.identity(plain, "output")
    lean = tf.graph_util.remove_training_nodes(fresh_graph.as_graph_def(), ["output"])
    assert {node.name: list(node.input) for node in lean.node} == {
        "c": [],
        "awaited": ["c"],
        "y": ["c", "^awaited"],
        "guarded": ["y", "^awaited"],
        "output": ["c"],
    }


def test_node_defs_equal_tensorflows():
    def build(module):
        with module.Graph().as_default() as graph, module.device("/cpu:0"):
            x = module.placeholder(module.float32, [None, 4], "x")
            module.reduce_sum(module.split(x, 2, 1)[1][:, ::2], [0], keepdims=True)
            module.squeeze(module.constant([[b"a", b"b"]]))
        return list(tf.GraphDef.FromString(graph.as_graph_def().SerializeToString()).node)

    assert build(tf) == build(tensorflow())


def test_ops_have_tensorflows_attributes_and_defaults():
    """Otherwise TensorFlow would refuse an exported node, or graphc would misread an imported one."""
    problems = []
    for name, definition in op_table.built_in_ops().items():
        theirs = op_table.tensorflow_op(name)
        if name in REWRITTEN_ON_EXPORT or theirs is None:
            continue
        ours = attributes.declared(definition)
        for attribute in theirs.attr:
            key, has_default = attribute.name, attribute.HasField("default_value")
            if key in attributes._RECENT and attributes.is_left_out(
                name, key, attributes._RECENT[key]
            ):
                assert attributes.decode(attribute.default_value) == attributes._RECENT[key], name
            if key not in ours and not has_default:
                problems.append(f"{name} lacks {key}")
            elif has_default and key in {*definition.attribute_names} - attributes.HARMLESS:
                default = definition.defaults.get(key)
                encoded = None if default is None else attributes.encode(default, ours[key])
                wanted = attribute.default_value
                if wanted.HasField("tensor"):  # It has more than one spelling.
                    wanted = attributes.encode(attributes.decode(wanted))
                wanted = wanted.SerializeToString()
                if encoded is None or encoded.SerializeToString() != wanted:
                    problems.append(f"{name} has another default for {key}")
        for key in {*ours} - {x.name for x in theirs.attr}:
            if not attributes.is_left_out(name, key, definition.defaults.get(key) or []):
                problems.append(f"{name} has the attribute {key}")
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("path", op_table.TABLES)
def test_generated_tables_are_current(path):
    current = (op_table.ROOT / path).read_text() == op_table.TABLES[path]()
    assert current, "run `python -m tests.op_table`"
