"""Installing into clean environments, used from another folder. Only `make test-all` runs this.

GRAPHC_TEST_PYTHON names another Python to install for.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import samples

ROOT = Path(__file__).resolve().parents[1]
PYTHON = os.environ.get("GRAPHC_TEST_PYTHON", sys.executable)
TRAINING = """
import tensorflow as tf
x = tf.placeholder(tf.float32, [2], name="x")
w = tf.Variable(0.0)
train = tf.train.GradientDescentOptimizer(0.05).minimize(tf.reduce_sum((w * x - 3 * x) ** 2))
with tf.Session() as sess:
    sess.run(w.initializer)
    for _ in range(50):
        sess.run(train, {x: [1, 2]})
    tf.saved_model.simple_save(sess, "saved", {"x": x}, {"y": w * x})
import graphc
print(graphc.compile("saved")([1, 2]).round(3), "site-packages" in graphc.__file__)
"""
KERAS = """
model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[2])])
model.compile("sgd", "mse")
model.fit(np.ones((4, 2)), np.ones(4))
"""
# A use of each extra that needs no GPU or cluster.
USES = {
    "examples": "assert tf.contrib.learn.datasets.load_iris().data.shape == (150, 4)",
    "keras": KERAS
    + "model.save('m.h5'); assert len(tf.keras.models.load_model('m.h5').weights) == 2",
    "link": """
import warnings; warnings.simplefilter("error", UserWarning)
tf.compile("model.pb").export("web", target="wasm32")
""",
    "onnx": "assert tf.compile('model.onnx')(np.load('images.npy')).shape == (2, 10)",
    "plots": KERAS + "assert len(tf.keras.utils.model_to_dot(model).get_edges()) == 1",
    "serve": "from graphc.runtime import extras; extras.require('serve', 'it'); import graphc.serving.server",
    "scipy": """
w, sess = tf.Variable(0.0), tf.Session()
sess.run(w.initializer)
tf.contrib.opt.ScipyOptimizerInterface((w - 2) ** 2).minimize(sess)
assert abs(sess.run(w) - 2) < 1e-3
""",
}


class Environment:
    def __init__(self, folder, way):
        self.folder, self.source = folder, f"git+{ROOT.as_uri()}" if way == "git" else ROOT
        self.run(PYTHON, "-m", "venv", "env")
        if way == "wheel":
            self.run("env/bin/pip", "wheel", "--quiet", "--no-deps", ROOT)
            (self.source,) = folder.glob("*.whl")
        self.install(self.source)
        samples.write(folder)

    def run(self, *command, check=True):
        variables = {key: x for key, x in os.environ.items() if key != "PYTHONPATH"}
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert (done.returncode == 0) == check, done.stderr
        return done.stdout if check else done.stderr

    def install(self, requirement):
        self.run("env/bin/pip", "install", "--quiet", "--no-compile", requirement)

    def python(self, program, check=True):
        program = f"import numpy as np\nimport graphc as tf\n{program}"
        return self.run("env/bin/python", "-c", program, check=check)


@pytest.mark.parametrize("way", ["checkout", "wheel", "git"])
def test_the_main_jobs_need_no_extra(way, tmp_path):
    environment = Environment(tmp_path, way)
    (tmp_path / "training.py").write_text(TRAINING)
    assert environment.run("env/bin/graphc", "run", "training.py") == "[3. 6.] True\n"
    environment.run("env/bin/graphc", "compile", "model.pb", "-o", "out", "--name", "net")
    assert (tmp_path / "out/libnet.a").exists()
    environment.run("env/bin/graphc", "explain", "model.pb", "-o", "report.html")
    assert "dagre" in (tmp_path / "report.html").read_text()
    assert "loss" in environment.python(KERAS)

    (record,) = tmp_path.glob("env/lib/python3.*/site-packages/graphc_compiler-*/RECORD")
    installed = {line.partition(",")[0] for line in record.read_text().splitlines()}
    assert {x.split("/")[0] for x in installed} == {"..", "graphc", record.parent.name}
    tracked = environment.run("git", "-C", ROOT, "ls-files", "graphc", "passes", "backends").split()
    files = {f"graphc/{x.removeprefix('graphc/')}" for x in tracked if (ROOT / x).is_file()}
    assert files <= installed


def test_each_extra_is_named_when_missing_and_then_works(tmp_path):
    environment = Environment(tmp_path, "wheel")
    for extra, use in USES.items():
        assert f"pip install 'graphc-compiler[{extra}]'" in environment.python(use, check=False)
    environment.install(f"graphc-compiler[{','.join(USES)}]")
    for use in USES.values():
        environment.python(use)
