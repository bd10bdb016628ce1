"""The manual's pages as programs. `python -m tests.docs.pages PAGE` runs one in the current folder.

A page's `python` and `sh` blocks run from top to bottom, and the Python ones share their globals.
A block that cannot run in a test says why after its language, as in "```sh needs=gpu".
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# "server" is for a command that does not return, and for the clients of one.
NEEDS = {f"needs={x}" for x in ("gpu", "cluster", "download", "server")}
_FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```", re.MULTILINE)
# tests/install.py and CI itself run these.
_SETS_UP = re.compile(r"^(pip|uv|git|make) ", re.MULTILINE)


class Block(NamedTuple):
    language: str
    marks: list[str]
    text: str
    line: int

    @property
    def runs(self):
        if self.marks or self.language != "sh":
            return not self.marks and self.language == "python"
        return not _SETS_UP.search(self.text)

    def compiled(self, page):
        """With the page's own line numbers, for tracebacks."""
        return compile("\n" * self.line + self.text, str(page), "exec")


def blocks(page):
    text = page.read_text()
    for match in _FENCED.finditer(text):
        language, *marks = match[1].split() or [""]
        yield Block(language, marks, match[2], text.count("\n", 0, match.start(2)))


def prose(page):
    return _FENCED.sub("", page.read_text())


def run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page):
        if block.runs and block.language == "python":
            exec(block.compiled(page), names)
        elif block.runs:
            subprocess.run(["bash", "-euxo", "pipefail", "-c", block.text], check=True)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
