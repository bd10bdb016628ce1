"""The three ways to install, each used from another folder. Slow, so only `make test-all` runs it."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = """
import graphc as tf
x = tf.placeholder(tf.float32, [2], name="x")
y = tf.nn.relu(x) * 2
with tf.Graph().as_default():
    tf.import_graph_def(x.graph.as_graph_def(), name="")
    print(tf.compile(y.name, x.name)([-1, 3]), "site-packages" in tf.__file__)
"""


@pytest.mark.parametrize("way", ["checkout", "wheel", "git"])
def test_install(way, tmp_path):
    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "venv", "env")
    python = tmp_path / "env/bin/python"
    source = f"git+{ROOT.as_uri()}" if way == "git" else ROOT
    if way == "wheel":
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        (source,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "--quiet", source)
    assert run(python, "-c", PROGRAM) == "[0. 6.] True\n"
    assert "usage" in run(tmp_path / "env/bin/graphc", "--help")
    (record,) = tmp_path.glob("env/lib/*/site-packages/graphc_compiler-*/RECORD")
    installed = {line.partition(",")[0] for line in record.read_text().splitlines()}
    assert {x.split("/")[0] for x in installed} == {"..", "graphc", record.parent.name}
    tracked = run("git", "-C", ROOT, "ls-files", "graphc", "passes", "backends").split()
    files = {f"graphc/{x.removeprefix('graphc/')}" for x in tracked if (ROOT / x).is_file()}
    assert files <= installed
