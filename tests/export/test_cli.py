import sys

import numpy as np
import pytest

import graphc as tf
from graphc.cli import main
from tests.export.tools import ROOT, needs, normal, run


@pytest.fixture
def model(tmp_path, fresh_graph):
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    hidden = tf.matmul(x, normal(3, 2), name="hidden")
    tf.add(hidden, tf.placeholder(tf.float32, name="shift"), name="y")
    return tf.io.write_graph(fresh_graph, tmp_path, "model.pb", as_text=False)


@needs("cc")
def test_inputs_and_outputs_are_found(model, tmp_path):
    command = [sys.executable, "-m", "graphc.cli", "compile", model, "-o", tmp_path, "--name", "m"]
    assert "m_run(shift:0, x:0) -> y:0" in run(*command, "--input", "shift=", cwd=ROOT)
    x = normal(5, 3)
    np.testing.assert_allclose(tf.load(tmp_path, "m")(1, x), x @ normal(3, 2) + 1, atol=1e-6)


@needs("cc")
def test_flags_cut_out_a_part(model, tmp_path):
    flags = ["--input", "hidden=n,2", "--input", "shift:0=n,1", "--output", "y"]
    assert main(["compile", model, "-o", str(tmp_path), *flags]) == 0
    assert "net_context *context,\n    int64_t n_n,\n    const" in (tmp_path / "net.h").read_text()
    assert tf.load(tmp_path)([[1, 2]], [[10]]).tolist() == [[11, 12]]


@needs("cc")
def test_a_training_graph(tmp_path, fresh_graph):
    tf.assign_add(tf.Variable(5), tf.placeholder(tf.int32, []), name="add_up")
    tf.global_variables_initializer()
    model = tf.io.write_graph(fresh_graph, tmp_path, "model.pbtxt")
    assert (
        main(["compile", model, "-o", str(tmp_path), "--init", "init", "--output", "add_up"]) == 0
    )
    net = tf.load(tmp_path)
    assert [net(1), net(2)] == [6, 8]


def test_mistakes_are_one_line(model, tmp_path, capsys):
    (tmp_path / "junk.pb").write_bytes(b"\xff" * 50)
    for arguments, message in [
        ([str(tmp_path / "absent.pb")], "absent.pb"),
        ([str(tmp_path / "junk.pb")], "junk.pb"),
        ([model], "rank of shift"),
        ([model, "--output", "z"], "nothing named 'z'"),
    ]:
        assert main(["compile", *arguments, "-o", str(tmp_path)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("graphc: error: ") and message in line
