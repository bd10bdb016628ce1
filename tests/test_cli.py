"""What all commands share: help, the version and errors."""

import re
import subprocess
import sys

import pytest

from graphc.cli import COMMANDS, main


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
