"""`graphc run` and `graphc check`, as a user calls them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphc as tf
from graphc.cli import main

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path):
    def run(*words, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        environment = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
        command = [sys.executable, "-m", "graphc.cli", "run", *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


PROGRAM = """
import tensorflow as tf
import tensorflow.compat.v1 as v1
import tensorflow.contrib.learn.python.learn.datasets.mnist
from tensorflow.core.protobuf import rewriter_config_pb2
from tensorflow.python.framework import ops
from tensorflow.python.ops.math_ops import *
from tensorflow.python.platform import gfile
import neighbour

tf.flags.DEFINE_integer("steps", 1, "")
tf.app.flags.DEFINE_string(flag_name="log_dir", default_value="logs", docstring="")
FLAGS = tf.app.flags.FLAGS

def main(argv):
    assert v1 is tf and tf.Session.__module__.startswith("graphc") and gfile.Exists(__file__)
    config = tf.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    config.graph_options.rewrite_options.layout_optimizer = rewriter_config_pb2.RewriterConfig.OFF
    total = tf.Session(config=config).run(reduce_sum(ops.convert_to_tensor([FLAGS.steps, 2])))
    tf.logging.set_verbosity(tf.logging.INFO)
    for step in range(5):
        tf.logging.log_every_n(tf.logging.INFO, "step %d", 3, step)
    print(total, FLAGS.log_dir, argv[1:], tf.__version__)
    return 7

if __name__ == "__main__":
    tf.app.run()
"""


@pytest.mark.parametrize("start", [["train.py"], ["-m", "train"]])
def test_a_program_gets_its_arguments_and_gives_its_status(run, start):
    done = run(*start, "--steps", "40", "-m", "x", train=PROGRAM, neighbour="")
    assert done.stderr == "INFO:tensorflow:step 0\nINFO:tensorflow:step 3\n"
    assert (done.stdout, done.returncode) == ("42 logs ['-m', 'x'] 1.15.5\n", 7)


def test_flags_parse_on_first_use(run):
    source = "import tensorflow as tf\ntf.flags.DEFINE_bool('on', 0, '')\nprint(tf.flags.FLAGS.on)"
    assert run("p.py", "--on", p=source).stdout == "True\n"


def test_options_before_the_program_are_graphc_s(run):
    source = "import os, sys; print(os.environ['GRAPHC_DEVICE'], sys.argv[1:])"
    assert (
        run("--device", "cpu", "p.py", "--device", "x", "--", "-h", p=source).stdout
        == "cpu ['--device', 'x', '--', '-h']\n"
    )


def test_children_get_graphc_and_their_own_sitecustomize(run):
    source = """
import multiprocessing, os, subprocess, sys
import tensorflow as tf
def owner(): return tf.Graph.__module__
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(owner), flush=True)
    os.environ["PYTHONPATH"] += os.pathsep + os.getcwd()
    code = "import sys; print('graphc' in sys.modules); import p; print(p.owner())"
    subprocess.run([sys.executable, "-c", code])
"""
    done = run("p.py", p=source, sitecustomize="print('own')")
    assert done.stdout.split() == ["graphc.graph.graph", "own", "False", "graphc.graph.graph"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("print 'hello'", "p.py is Python 2 code"),
        ("xrange(3)", "p.py is Python 2 code"),
        ("from tensorflow.python.ops import absent", "does not provide tf.python.ops.absent"),
        ("import tensorflow.contrib.tpu", "tf.contrib.tpu: it does not run on TPUs"),
    ],
)
def test_failures(run, source, message):
    done = run("p.py", p=source)
    assert done.returncode == 1 and message in done.stderr and "runpy" not in done.stderr


def test_a_test_file_runs(run):
    source = """
import tensorflow as tf
class Test(tf.test.TestCase):
    def test_passes(self):
        v = tf.Variable([1.0, 2.0])
        with self.test_session():
            v.initializer.run()
        self.assertAllClose({"a": [v * 2, 3]}, {"a": [[2, 4], 3]})
        self.assertAllInRange(v, 1, 2)
        with self.assertRaisesOpError("placeholder"):
            self.evaluate(tf.placeholder(tf.int32, []))
        with self.session():
            x = tf.constant([0.5, 1.0], tf.float64)
            self.assertLess(tf.test.compute_gradient_error(x, [2], tf.sin(x), [2]), 1e-6)
            wrong = x + tf.stop_gradient(x)
            self.assertNear(tf.test.compute_gradient_error(x, [2], wrong, [2]), 1, 1e-6)
    def test_values_differ(self):
        self.assertAllClose([1.0], [1.001])
    def test_shapes_differ(self):
        self.assertAllEqual(tf.constant([1, 1]), 1)
tf.test.main()
"""
    report = run("p.py", p=source).stderr
    assert "FAILED (failures=2, skipped=1)" in report and "OK ] Test.test_passes" in report, report


@pytest.mark.parametrize(
    "path", ["", "nn.", "math.", "losses.", "io.", "contrib.", "contrib.learn.datasets."]
)
def test_a_missing_name_says_that_graphc_lacks_it(path):
    with pytest.raises(AttributeError, match=f"^graphc does not provide tf.{path}absent$"):
        eval(f"tf.{path}absent", {"tf": tf})


def test_check(tmp_path, capsys):
    (tmp_path / "good.py").write_bytes(
        b"\xef\xbb\xbfimport tensorflow as tf\r\nfrom tensorflow import nn\r\n"
        b"FLAGS = tf.flags.FLAGS\r\nFLAGS.anything\r\ndef f(nn): nn.append(tf.float32.max)\r\n"
    )
    (tmp_path / "bad.py").write_text(
        "def f(): return contrib.tensor_forest.X(tf.GraphKeys.ABSENT)\n"
        "import tensorflow.compat.v1 as tf\ncontrib = tf.contrib\nraise SystemExit(tf.nn.absent(1).x)\n"
    )
    (tmp_path / "old.py").write_text("print 'hello'\n")
    cell = {
        "cell_type": "code",
        "source": ["%matplotlib inline\n", "from tensorflow import absent"],
    }
    (tmp_path / "notes.ipynb").write_text(json.dumps({"cells": [cell]}))
    assert main(["check", str(tmp_path)]) == 1
    assert capsys.readouterr().out.replace(f"{tmp_path}/", "").splitlines() == [
        "bad.py:1: graphc does not provide tf.compat.v1.GraphKeys.ABSENT",
        "bad.py:1: graphc does not provide tf.compat.v1.contrib.tensor_forest.X: it does not train trees or forests",  # noqa: E501
        "bad.py:4: graphc does not provide tf.compat.v1.nn.absent",
        "notes.ipynb:2: graphc does not provide tf.absent",
        "old.py:1: not checked: this is Python 2 code, and graphc needs Python 3: convert it first, as with 2to3 or fissix",  # noqa: E501
        "1 of 4 files use only names that graphc provides",
    ]
    assert main(["check", str(tmp_path / "good.py")]) == 0
    assert main(["check", str(tmp_path / "absent.py")]) == 1


def test_install():
    source = """
import graphc, pickle, sys
graphc.install()
import tensorflow as tf
from tensorflow.python import debug
from tensorflow.python.ops import gen_nn_ops, nn
from tensorflow.python.training import training_ops
v = tf.Variable([1.0, 2.0])
step = training_ops.apply_gradient_descent(v, 0.5, gen_nn_ops._relu_grad([2.0, 2.0], v - 1.5))
with tf.Session() as session:
    session.run(v.initializer)
    print(session.run([step, nn.softmax([0.0])]), pickle.loads(pickle.dumps(tf.tanh)) is tf.tanh)
sys.modules["tensorflow"] = sys
graphc.install()
"""
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert done.stdout == "[array([1., 1.], dtype=float32), array([1.], dtype=float32)] True\n", (
        done.stderr
    )
    assert "TensorFlow itself has been imported already" in done.stderr


def test_names_can_be_located_by_their_paths(run):
    source = """
import pydoc
print(pydoc.locate("tensorflow.nn.relu").__name__, pydoc.locate("tensorflow.nn.absent"))
from tensorflow.nn import absent
"""
    done = run("locating.py", locating=source)
    assert done.stdout == "relu None\n"
    assert "graphc does not provide tf.nn.absent" in done.stderr
