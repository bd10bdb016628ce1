import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def run(name, *arguments):
    command = [sys.executable, "-m", f"examples.{name}", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def test_linear_regression():
    assert run("linear_regression").startswith("y = 2.5 x -0.7\n")


def test_plane_fit():
    assert run("plane_fit").endswith("W = [ 0.4 -0.2], b = [0.6]\n")


def test_digits(tmp_path):
    output = run("digits", tmp_path)
    assert float(re.search(r"accuracy +([\d.]+)%", output)[1]) >= 95
    assert re.search(r"f32x(4|8|16) = fma", (tmp_path / "4-loops.txt").read_text())
    if shutil.which("cc"):
        in_python, in_c, moved, retrained = map(float, re.findall(r"([\d.]+)%", output))
        assert in_c == pytest.approx(in_python, abs=0.3)
        assert moved < 70 and retrained > 90
