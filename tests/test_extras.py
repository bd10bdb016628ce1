import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from graphc.runtime import extras

ROOT = Path(__file__).parents[1]


def test_each_extra_is_declared_and_documented():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(project["optional-dependencies"]) - {"dev", "bench"} == set(extras.EXTRAS)
    page = (ROOT / "docs/install.md").read_text()
    assert [x for x in extras.EXTRAS if f"| `{x}` |" not in page] == []


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ModuleNotFoundError, match=r"Saving needs h5py.*graphc-compiler\[keras\]"):
        extras.require("keras", "Saving")


def test_importing_loads_no_package_but_the_array_types():
    program = (
        "import sys, numpy, ml_dtypes; before = set(sys.modules); import graphc;"
        "print({x.split('.')[0] for x in set(sys.modules) - before} - sys.stdlib_module_names - {'numpy'})"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert output == "{'graphc'}\n"
