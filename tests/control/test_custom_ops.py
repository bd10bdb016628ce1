import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphc as tf
from graphc import ir
from graphc.graph import registry

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "custom_op.py"))
rms_norm = EXAMPLE["rms_norm"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")
    path = tmp_path_factory.mktemp("c") / "libsmooth.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=EXAMPLE["C_SOURCE"], text=True, check=True)
    return path


def test_op_from_primitives_has_shapes_and_gradients_of_any_order(sess):
    x = tf.placeholder(tf.float32, [None, 3])
    custom = rms_norm(x, [1.0, 2.0, 3.0], epsilon=0.5, name="norm")
    plain = x * tf.rsqrt(tf.reduce_mean(x * x, -1, True) + 0.5) * [1.0, 2.0, 3.0]
    assert (custom.name, custom.op.type, custom.shape.as_list()) == ("norm:0", "RmsNorm", [None, 3])

    def orders(y):
        (first,) = tf.gradients(y, x)
        return [y, first, *tf.gradients(first**2, x)]

    feeds = {x: np.random.default_rng(0).normal(size=(4, 3))}
    assert_allclose(*sess.run([orders(custom), orders(plain)], feeds), rtol=1e-4, atol=1e-5)


def test_op_survives_a_graph_def(sess):
    y = rms_norm([3.0, 4.0], 2.0, epsilon=3.5)
    (copy,) = tf.import_graph_def(sess.graph.as_graph_def(), return_elements=[y.name])
    assert_allclose(sess.run(copy), [1.5, 2])


def test_signature_and_gradient_of_its_own(sess):
    @tf.custom_op(signature="T, int32 -> T, bool", gradient=lambda grads, *_: [grads[0] * 10, None])
    def round_to(x, steps):
        scale = ir.convert(steps, x.dtype)
        return ir.round(x * scale) / scale, x > 0

    x = tf.constant([0.3, -0.8], tf.float64)
    rounded, positive = round_to(x, 2)
    got = sess.run([rounded, positive, *tf.gradients(tf.map_fn(lambda x: round_to(x, 2)[0], x), x)])
    assert [a.tolist() for a in got] == [[0.5, -1], [True, False], [10, 10]]


def test_mistakes_in_a_definition_are_named(sess):
    with pytest.raises(ValueError, match="built-in"):
        tf.custom_op(lambda x: x, name="Relu")
    with pytest.raises(ValueError, match="each of 1 inputs"):
        tf.custom_op(lambda x: x, name="Mistaken", signature="T, T -> T")
    with pytest.raises(TypeError, match="signature says float32"):
        tf.custom_op(lambda x: x > 0, name="Mistaken")(1.0)
    with pytest.raises(TypeError, match="IR value"):
        tf.custom_op(lambda x: 3, name="Mistaken")(1.0)
    x = tf.ones([3])
    y = tf.custom_op(lambda x: x, name="Mistaken", gradient=lambda g, *_: ir.reduce_sum(g[0]))(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="custom op's gradient"):
        sess.run(tf.gradients(y, x))


def test_c_function_and_its_gradient(sess, library):
    smooth = EXAMPLE["define_smooth"](library)
    x = tf.placeholder(tf.float32, [None, None])
    y = tf.map_fn(lambda row: smooth(row[::-1], decay=0.5), x)
    sess.symbolic_sizes = True
    got = sess.run([y, *tf.gradients(y, x)], {x: [[0, 4, 8], [1, 0, 0]]})
    assert_allclose(got, [[[8, 8, 4], [0, 0, 1]], [[1, 1.5, 1.75]] * 2])


def test_c_function_fails_clearly(sess, library):
    in_c = tf.c_function(library, "smooth")
    op = tf.custom_op(lambda x: in_c(x, ir.constant(1, ir.F32), results=x.type), name="Summed")
    with pytest.raises(tf.errors.InvalidArgumentError, match="smooth returned 1"):
        sess.run(op([[1.0]]))
    x = tf.ones([2])
    with pytest.raises(tf.errors.UnimplementedError, match="smooth has no gradient"):
        sess.run(tf.gradients(op(x), x))
    with pytest.raises(AttributeError, match="missing"):
        tf.c_function(library, "missing")


def test_example_runs(capsys):
    EXAMPLE["main"]()
    assert capsys.readouterr().out.count("\n") == 2


def test_a_built_in_op_type_is_defined_once():
    with pytest.raises(ValueError, match=r"Relu is defined already, in graphc\.ops"):
        registry.op("Relu", "T -> T")(lambda features: features)
