"""What all commands share: help, the version and errors."""

import re
import subprocess
import sys

import pytest

from graphc.cli import COMMANDS, main
from tests.docs import samples


def exit_of(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    return stop.value.code, *capsys.readouterr()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples(name, capsys):
    for words in (["--help"], [name, "--help"]):
        status, out, _ = exit_of(capsys, *words)
        assert status == 0
        assert f"  graphc {name} " in out.partition("examples:")[2]


def test_version(capsys):
    assert main(["--version"]) == 0
    assert re.fullmatch(r"graphc \d+\.\d+\S*\n", capsys.readouterr().out)


@pytest.mark.parametrize("words", [[], ["complie"], ["--fast"], ["compile"]])
def test_bad_usage_is_one_line(words, capsys):
    status, out, err = exit_of(capsys, *words)
    assert (status, out) == (2, "")
    assert re.fullmatch(r"graphc: error: .+--help\)\n", err)


def test_a_missing_file_is_one_line(tmp_path, capsys):
    assert main(["compile", str(tmp_path / "absent.pb"), "-o", str(tmp_path)]) == 1
    assert re.fullmatch(r"graphc: error: .*absent\.pb.*\n", capsys.readouterr().err)


def test_commands_are_imported_only_when_run():
    code = "import sys, graphc.cli; print([m for m in sys.modules if m.endswith('_command')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    samples.write(tmp_path)
    (tmp_path / "notes.ipynb").write_text('{"cells": []}')
    (tmp_path / "broken.py").write_text("\n1 / 0")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eval model.pb x=images.npy", "its inputs are images; its outputs are logits"),
        ("eval model.pb images.npy --threads -1", "-1 is out of range"),
        ("ir model.pb --input images=1x784", "as in images=batch,28,28"),
        ("ir model.pb --load broken.py", "broken.py:2: ZeroDivisionError"),
        ("run --device gpu train.py", '"cpu", "cuda" or "cuda:N"'),
        ("run notes.ipynb", "notes.ipynb is a notebook"),
        ("run model.pb", "model.pb is not Python source"),
    ],
)
def test_a_mistake_is_named_in_one_line(folder, line, cause):
    done = subprocess.run(
        [sys.executable, "-m", "graphc", *line.split()], capture_output=True, text=True
    )
    (message,) = done.stderr.splitlines()
    assert done.returncode and message.startswith("graphc: error: ") and cause in message


def test_flags_may_come_between_files(folder):
    assert main(["eval", "model.pb", "-o", "out.npy", "images.npy"]) == 0
    assert (folder / "out.npy").exists()


@pytest.mark.parametrize("shape", ["[3, 784]", "(3, 784)", "3,-1"])
def test_a_shape_may_be_pasted(folder, shape, capsys):
    assert main(["ir", "model.pb", "--input", f"images={shape}"]) == 0
    assert "f32[3, 784]" in capsys.readouterr().out


def test_check_knows_the_names_that_a_project_adds(tmp_path, capsys):
    (tmp_path / "a.py").write_text(
        "import tensorflow as tf\ntf.GraphKeys.OURS.upper()\ntf.GraphKeys.OUR"
    )
    (tmp_path / "b.py").write_text("import tensorflow as tf\ntf.GraphKeys.OURS = 'ours'")
    assert main(["check", str(tmp_path)]) == 1
    assert re.findall(r"provide (\S+)", capsys.readouterr().out) == ["tf.GraphKeys.OUR"]
