"""GRAPHC_DUMP, GRAPHC_LOG and GRAPHC_CHECK."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import graphc as tf
from graphc import compiler, ir
from graphc.ir.changes import History
from graphc.passes.rewrite import Rules
from tests.explain.networks import cnn


def here():
    return f"test_environment.py:{sys._getframe(1).f_lineno}"


def test_a_dump_has_every_stage_even_of_cached_code(tmp_path, monkeypatch):
    x = tf.placeholder(tf.float32, [40], name="x")
    y, line = tf.exp(x + np.arange(40.0), name="y"), here()
    tf.Session().run(y, {x: np.zeros(40)})
    monkeypatch.setenv("GRAPHC_DUMP", str(tmp_path))
    tf.Session().run(y, {x: np.zeros(40)})
    monkeypatch.setenv("GRAPHC_DUMP_FULL", "1")
    tf.Session().run(y, {x: np.zeros(40)})
    short, full = sorted(tmp_path.iterdir())
    assert (short.name, full.name) == ("001-y_0", "002-y_0")
    assert " ".join(sorted(x.name for x in short.iterdir())) == (
        "00-graph.txt 01-ssa.ir 02-fuse.diff 02-fuse.ir 03-optimized.ir 04-loops.txt "
        "05-llvm.ll 06-asm.s"
    )
    assert f"# y {line}" in (text := (short / "01-ssa.ir").read_text()) and "...]" in text
    (result,) = tf.compile_ir((full / "02-fuse.ir").read_text())(-np.arange(40))
    assert result.tolist() == [1] * 40


def test_diffs_apply():
    function, samples = cnn()
    lowered = function.subject(dict(zip(function.inputs, samples, strict=True))).function
    history = History()
    history.add(lowered)
    for name in compiler.PIPELINE:
        old, new, done = history.lines, [], 0
        compiler.PASSES[name](lowered, compiler.host_target())
        for line in history.add(lowered).splitlines():
            if line[0] == "@":
                start = int(re.match(r"@@ -(\d+)", line)[1]) - 1
                new, done = new + old[done:start], start
                continue
            assert line[0] == "+" or old[done] == line[1:]
            new += [line[1:]] * (line[0] != "-")
            done += line[0] != "+"
        assert new + old[done:] == history.lines


def test_the_log_says_why_again(sess, monkeypatch, capsys):
    x, axes = tf.placeholder(tf.float32, [None, 2], name="x"), tf.placeholder(tf.int32, name="axes")
    v = tf.Variable([1.0], name="v", validate_shape=False)
    total = tf.add(tf.reduce_sum(x, axes), tf.reduce_sum(v), name="total")
    sess.run(v.initializer)
    monkeypatch.setenv("GRAPHC_LOG", "compile")

    def log(rows, axis=0):
        sess.run(total, {x: np.ones((rows, 2)), axes: axis})
        return capsys.readouterr().err

    first = log(3)
    assert first.count("compiled total:0 in") == 1 and "first run" in first
    assert re.search(r"ssa [\d.]+, dce [\d.]+, .* fuse [\d.]+", first)
    assert log(3) == ""
    assert "x:0 was f32[3, 2] and is now f32[4, 2]" in log(4)
    assert "axes:0 decides a rank or an axis, and is now 1" in log(4, 1)
    assert "is now f32[n, 2]" in log(5, 1)
    sess.run(tf.assign(v, [1.0, 2.0], validate_shape=False))
    assert "the variable v has been given new storage" in log(5, 1)


@pytest.mark.parametrize("name", ["GRAPHC_LOG", "GRAPHC_CHECK"])
def test_a_misspelt_setting_is_refused(name, sess, monkeypatch):
    monkeypatch.setenv(name, "yes")
    with pytest.raises(ValueError, match=f"{name} is 'yes'"):
        sess.run(tf.constant(1) + 1)


class TestNans:
    @pytest.fixture(autouse=True)
    def checking(self, monkeypatch):
        monkeypatch.setenv("GRAPHC_CHECK", "nan")

    def test_the_first_op_is_named_with_its_line(self, sess):
        x = tf.placeholder(tf.float32, [None], name="x")
        root, line = tf.sqrt(x - 1, name="root"), here()
        y = tf.argmax(tf.log(root - 5, name="log"))
        assert sess.run(y, {x: [50, 90]}) == 1
        for values, message in [
            ([0, 2], f"(?s)root produced the first NaN.*{line}"),
            ([2, 90], "log produced the first NaN"),
            ([np.nan, 0], "x already holds a NaN"),
        ]:
            with pytest.raises(tf.errors.InvalidArgumentError, match=message):
                sess.run(y, {x: values})

    def test_a_gradient_is_blamed_before_it_reaches_a_variable(self, sess):
        w = tf.Variable([0.0, 0.0])
        loss = tf.sqrt(tf.reduce_sum(tf.square(w, name="square")))
        sess.run(w.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="the gradient of square"):
            sess.run(tf.train.GradientDescentOptimizer(1).minimize(loss))
        assert sess.run(w).tolist() == [0, 0]

    def test_inside_a_loop(self, sess):
        x = tf.placeholder(tf.float32, [])
        y = tf.while_loop(lambda x: x > -5, lambda x: tf.log(x, name="log"), [x])
        with pytest.raises(tf.errors.InvalidArgumentError, match="while/log produced"):
            sess.run(y, {x: 100})

    def test_a_nan_that_an_op_discards_is_not_reported(self, sess):
        x = tf.placeholder(tf.float32, [2])
        assert sess.run(tf.div_no_nan(x, x), {x: [0, 2]}).tolist() == [0, 1]


class TestAgainstTheInterpreter:
    @pytest.fixture(autouse=True)
    def checking(self, monkeypatch, tmp_path):
        monkeypatch.setenv("GRAPHC_CHECK", "interpreter")
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def test_rounding_is_no_fault(self):
        function, samples = cnn()
        losses = [function(*samples)[0] for _ in range(2)]
        assert losses[1] < losses[0]

    def test_effects_happen_once(self, sess):
        calls = []
        y = tf.py_func(lambda: np.float32(calls.append(1) or len(calls)), [], tf.float32)
        y.set_shape([])
        assert [sess.run(y * 2) for _ in range(2)] == [2, 4]

    def test_a_dataset_is_read_once(self, sess):
        x = tf.data.Dataset.range(6).batch(2).make_one_shot_iterator().get_next()
        assert [sess.run(tf.reduce_sum(x)) for _ in range(3)] == [1, 5, 9]

    def test_a_fault_is_cut_down_to_a_file(self, sess, monkeypatch):
        faulty = Rules()
        faulty.on(ir.sin)(lambda node: node.operands[0].made_by(ir.exp) and ir.cos(*node.operands))
        monkeypatch.setitem(compiler.PASSES, "narrow", lambda f, target: faulty.apply(f))
        x = h = tf.placeholder(tf.float32, [None, 4])
        for step in range(12):
            h = tf.sin(tf.exp(h), name="culprit") if step == 7 else tf.tanh(h @ tf.eye(4) + 1)
        with pytest.raises(
            tf.errors.InternalError, match=r"(?s)has 2 node.*node culprit"
        ) as caught:
            sess.run(h, {x: np.ones((3, 4))})
        path = Path(re.search(r"\S+failing\.ir", caught.value.message)[0])
        assert [x.primitive for x in ir.parse(path.read_text()).nodes] == [ir.exp, ir.sin]
        with pytest.raises(tf.errors.InternalError, match="disagrees"):
            tf.compile_ir(path.read_text())(*np.load(path.with_suffix(".npz")).values())
