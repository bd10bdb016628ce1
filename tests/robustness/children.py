"""Runs a function in a process of its own, which may die, hang or use up its memory."""

import inspect
import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def in_child(function, *arguments, seconds=300):
    """The finished process. `arguments` go by their reprs."""
    module = ".".join(Path(inspect.getfile(function)).relative_to(ROOT).with_suffix("").parts)
    code = f"from {module} import *; {function.__name__}(*{arguments!r})"
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    return subprocess.run(command, cwd=ROOT, timeout=seconds, capture_output=True, text=True)


def assert_survives(function, *arguments, seconds=300):
    child = in_child(function, *arguments, seconds=seconds)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr[-4000:]


def memory():
    """This process's bytes of address space, and those that are resident."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return [int(count) * os.sysconf("SC_PAGESIZE") for count in pages]


def allow_memory(more):
    resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + more, resource.RLIM_INFINITY))
