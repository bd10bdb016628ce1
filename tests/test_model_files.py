"""Opening each format of model file, and the commands `info` and `eval`."""

import numpy as np
import pytest

import graphc as tf
from graphc.cli import main
from graphc.graph.registry import OPS
from tests.onnx_models.support import model_of, normal, saved
from tests.oracle import SHARED

AFFINE = """g (float[batch, 3] x, float[batch, 2] b) => (float[batch, 2] y, float[batch, 2] file) {
    file = MatMul (x, w)
    y = Add (file, b)
}"""


@pytest.fixture
def affine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", normal(4, 3))
    np.save("b.npy", normal(4, 2))
    np.savez("both.npz", b=normal(4, 2), x=normal(4, 3))
    return saved(tmp_path, model_of(AFFINE, w=normal(3, 2))).name


def test_info(affine, capsys):
    assert main(["info", affine]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "model.onnx: ONNX, operator set 18, local 1",
        "inputs:",
        "  x  float32[batch, 3]",
        "  b  float32[batch, 2]",
        "outputs:",
        "  y     float32[batch, 2]",
        "  file  float32[batch, 2]",
        "ops: 2",
        "  MatMul(1), Add(1)",
        "weights: 6 values, 24 bytes",
        "unsupported ops: none",
    ]


def test_info_lists_every_unsupported_op(tmp_path, capsys):
    onnx = saved(tmp_path, model_of("g (float[2] x) => (y) { h = local.A (x)  y = local.B (h) }"))
    (tmp_path / "graph.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
        'node { name: "h" op: "A" input: "x" } node { name: "y" op: "B" input: "h" }'
    )
    for path, missing in [(onnx, "local.A, local.B"), (tmp_path / "graph.pbtxt", ": A, B")]:
        assert main(["info", str(path)]) == 1
        out = capsys.readouterr().out
        assert missing in out and "  x  float32[" in out and "outputs:\n  y" in out


@pytest.mark.parametrize("files", [["x.npy", "b.npy"], ["b=b.npy", "x.npy"], ["both.npz"]])
def test_eval(affine, files):
    assert main(["eval", affine, *files, "-o", "out.npz"]) == 0
    with np.load("out.npz") as results:
        np.testing.assert_allclose(results["file"], normal(4, 3) @ normal(3, 2), atol=1e-6)
        np.testing.assert_allclose(results["y"], results["file"] + normal(4, 2), atol=1e-6)


def test_eval_of_one_output(affine, capsys):
    assert main(["eval", affine, "x.npy", "--output", "file", "-o", "out.npy"]) == 0
    assert capsys.readouterr().out == "file: float32[4, 2]\n"
    np.testing.assert_allclose(np.load("out.npy"), normal(4, 3) @ normal(3, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x.npy"], "takes x, b, but"),
        (["b.npy", "x.npy"], "shape (4, 2)"),
        (["both.npz", "x=x.npy"], "twice"),
        (["z=x.npy"], "nothing named 'z'"),
        (["pickled.npy"], "plain arrays"),
        (["both.npz", "-o", "out.npy"], "write an .npz"),
    ],
)
def test_eval_explains_bad_arguments(affine, capsys, words, message):
    np.save("pickled.npy", np.array([{}]))
    assert main(["eval", affine, *words]) == 1
    assert message in capsys.readouterr().err


def test_ops_that_touch_files_need_consent(tmp_path, sess, capsys):
    sess.run(tf.Variable(4, name="v").initializer)
    prefix = tf.train.Saver().save(sess, str(tmp_path / "private"))
    with tf.Graph().as_default() as graph:
        OPS["RestoreV2"](prefix, ["v"], [""], dtypes=[tf.int32])
    path = tf.train.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
    with pytest.raises(tf.errors.PermissionDeniedError, match="RestoreV2"):
        tf.compile(path)
    assert tf.compile(path, allow_files=True)() == 4
    assert (main(["eval", path]), main(["eval", path, "--allow-files"])) == (1, 0)
    assert main(["info", path]) == 0
    assert "--allow-files to run: RestoreV2" in capsys.readouterr().out


@pytest.fixture
def checkpoint(tmp_path, sess):
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    w = tf.Variable(tf.zeros([3, 2]))
    tf.nn.softmax(logits := tf.matmul(x, w, name="logits"))
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(logits))
    sess.run(tf.global_variables_initializer())
    w.load(normal(3, 2))
    return tf.train.Saver().save(sess, str(tmp_path / "run/model"), 7)


@pytest.mark.parametrize("name", ["", "model-7", "model-7.meta", "model-7.index"])
def test_a_checkpoint_with_its_meta_graph(checkpoint, tmp_path, name):
    logits = normal(4, 3) @ normal(3, 2)
    expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose(
        tf.compile(tmp_path / "run" / name)(normal(4, 3)), expected, atol=1e-6
    )


def test_a_checkpoint_cannot_link_outside_its_folder(checkpoint, tmp_path):
    data = tmp_path / "run/model-7.data-00000-of-00001"
    data.symlink_to(data.rename(tmp_path / "elsewhere"))
    with pytest.raises(ValueError, match="outside the model's folder"):
        tf.compile(checkpoint)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_a_checkpoint_in_the_first_format():
    function = tf.compile(SHARED / "data/checkpoints/v1_half_plus_two", "x", fetches="y")
    assert function(np.float32([[2], [4]])).tolist() == [[3], [4]]
