import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import samples
from tests.docs.pages import NEEDS, PAGES, ROOT, blocks, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def sample_files(tmp_path_factory):
    samples.write(folder := tmp_path_factory.mktemp("samples"))
    return folder


def run(page, folder):
    """In a process of its own, since a page may turn on eager execution or replace `tensorflow`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-m", "tests.docs.pages", page],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


@pytest.mark.parametrize(
    "page", [x for x in PAGES if any(block.runs for block in blocks(x))], ids=lambda x: x.name
)
def test_snippets_run(page, sample_files, tmp_path):
    if not shutil.which("cc") and any(x.runs and re.search(r"\bcc ", x.text) for x in blocks(page)):
        pytest.skip("needs a C compiler")
    shutil.copytree(sample_files, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    result = run(page, tmp_path)
    assert result.returncode == 0, result.stdout[-3000:]


@pytest.mark.parametrize(("fence", "status"), [("python", 1), ("sh", 1), ("sh needs=gpu", 0)])
def test_a_broken_snippet_fails_unless_marked(fence, status, tmp_path):
    (page := tmp_path / "page.md").write_text(f"# Title\n\n```{fence}\nfalse\n```\n")
    assert run(page, tmp_path).returncode == status


@each_page
def test_snippets_that_do_not_run_are_well_formed(page):
    for block in blocks(page):
        assert NEEDS.issuperset(block.marks), f"line {block.line}"
        if block.language == "python":
            block.compiled(page)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles}


def links(page):
    """The file and the anchor of each, but for those to the web."""
    for path, anchor in re.findall(r"\]\(([^):#\s]*)#?([^):\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target.name


@each_page
def test_the_source_files_that_are_named_exist(page):
    pattern = r"`((?:graphc|passes|backends|tests|examples|benchmarks)/[\w/.]*)`"
    assert [x for x in re.findall(pattern, prose(page)) if not (ROOT / x).exists()] == []
