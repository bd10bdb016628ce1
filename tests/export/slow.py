"""Exports that take a browser, minutes or gigabytes. `make test-all` runs them."""

import functools
import http.server
import json
import os
import queue
import shutil
import subprocess
import sys
import threading

import pytest

from tests.export.tools import HERE, ROOT, assorted, needs, run

_LARGE = """
import resource, sys, numpy as np, graphc as tf
rng = np.random.default_rng(0)
y = x = tf.placeholder(tf.float32, [None, 4096])
for _ in range(8):
    y = tf.tanh(y @ tf.constant((rng.random((4096, 4096), np.float32) - 0.5) / 16))
function = tf.compile(y, x)
function.export(sys.argv[1], target=sys.argv[2] or None)
print(max(resource.getrusage(x).ru_maxrss for x in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))
row = rng.random((2, 4096))
np.testing.assert_allclose(tf.load(sys.argv[1])(row), function(row), atol=1e-4)
"""


@needs("cc")
@pytest.mark.parametrize("target", ["", "native"])
def test_half_a_gigabyte_of_weights(tmp_path, target):
    weights_bytes = 8 * 4096 * 4096 * 4
    peak_kilobytes = int(run(sys.executable, "-c", _LARGE, tmp_path, target, cwd=ROOT))
    assert 1024 * peak_kilobytes < 3 * weights_bytes
    assert (tmp_path / "libnet.a").stat().st_size < 1.01 * weights_bytes
    shutil.rmtree(tmp_path)


@needs("cc")
def test_every_workload_exports_and_agrees_with_a_session():
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    run(sys.executable, ROOT / "benchmarks/exported.py", "--seconds", "0", env=environment)


@needs("ziglang")
@pytest.mark.parametrize(
    ("target", "system", "shared", "magic"),
    [
        ("macos", "aarch64-macos", "libnet.dylib", b"\xcf\xfa\xed\xfe"),
        ("windows", "x86_64-windows-gnu", "net.dll", b"MZ"),
        ("android", "aarch64-linux-musl", "libnet.so", b"\x7fELF"),
    ],
)
def test_systems_that_are_only_linked(sess, tmp_path, target, system, shared, magic):
    assorted(sess)[0].export(tmp_path, target=target)
    assert (tmp_path / shared).read_bytes().startswith(magic)
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", system, "-O2", "-s"]
    run(*zig, "net_example.c", "libnet.a", "-o", "main", cwd=tmp_path)
    assert (tmp_path / "main").read_bytes().startswith(magic)


@needs("ziglang", "chromium")
def test_the_page_reads_drawn_digits(tmp_path):
    run(sys.executable, "-m", "examples.web.build", site := tmp_path / "site", cwd=ROOT)
    shutil.copy(HERE / "draw.html", site)
    answers = queue.Queue()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    handler = functools.partial(Handler, directory=site)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = f"http://127.0.0.1:{server.server_port}/draw.html"
        with subprocess.Popen(["chromium", *flags, page]) as browser:
            try:
                assert [text[0] for text in answers.get(timeout=120)] == list("01237")
            finally:
                browser.terminate()
                server.shutdown()
