#!/usr/bin/env python3
"""`graphc serve` beside TensorFlow behind the same HTTP and JSON libraries, then 20 swaps under load.

The load comes from wrk, on loopback. TensorFlow runs through `Session.make_callable`, its fastest
way in from Python: once on the event loop and once on threads, and the better figure is shown.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# The sizes of each model's layers.
MODELS = {"small": [16, 32, 32, 4], "large": [128, 1024, 1024, 1024, 10]}
# A model, the rows in a request, and the connections.
CASES = [("small", 1, 1), ("small", 1, 32), ("small", 32, 32), ("large", 1, 32)]
SWAPS = 20
SCRIPT = """
wrk.method, wrk.body = "POST", '%s'
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("\\n%%d %%d %%d %%d %%d\\n", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def save(folder: Path, sizes: list[int], seed: int = 0) -> None:
    import graphc as tf

    random = np.random.default_rng(seed)
    with tf.Graph().as_default(), tf.Session() as session:
        x = y = tf.placeholder(tf.float32, [None, sizes[0]])
        for at, size in enumerate(sizes[1:]):
            start = random.normal(0, sizes[at] ** -0.5, (sizes[at], size)).astype(np.float32)
            w, b = tf.get_variable(f"w{at}", start.shape), tf.Variable(tf.zeros([size]))
            session.run([w.initializer, b.initializer])
            w.load(start)
            y = tf.nn.bias_add((tf.nn.relu(y) if at else y) @ w, b)
        tf.saved_model.simple_save(session, str(folder), {"x": x}, {"y": tf.nn.softmax(y)})


def serve_tensorflow(root: Path, port: int) -> None:
    """/v1/models/NAME:predict runs on the event loop, and /v1/models/NAME/threads:predict does not."""
    import asyncio

    import orjson
    import tensorflow.compat.v1 as tf
    import uvloop

    from graphc.serving.server import HttpServer

    routes = {}
    for name in MODELS:
        session = tf.Session(graph=tf.Graph())
        meta = tf.saved_model.load(session, ["serve"], str(root / name / "1"))
        signature = meta.signature_def["serving_default"]
        run = session.make_callable(signature.outputs["y"].name, [signature.inputs["x"].name])
        routes[f"/v1/models/{name}:predict"] = run, False
        routes[f"/v1/models/{name}/threads:predict"] = run, True

    async def app(scope, receive, send):
        body, has_more = b"", True
        while has_more:
            event = await receive()
            if event["type"] == "http.disconnect":
                return
            body, has_more = body + event["body"], event["more_body"]
        run, on_thread = routes[scope["path"]]
        x = np.array(orjson.loads(body)["instances"], np.float32)
        y = await asyncio.to_thread(run, x) if on_thread else run(x)
        answer = orjson.dumps({"predictions": y}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    uvloop.run(HttpServer(app, 1).serve([socket.create_server(("127.0.0.1", port))]))


@contextlib.contextmanager
def started(*arguments: str):
    """A Python process that is given a free port as its last argument, once it listens there."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *arguments, str(port)], stderr=log)
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.1)
            yield process, port
        finally:
            process.terminate()
            process.wait()


def ask(port: int, path: str, body: str | None = None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
        link.request("POST" if body else "GET", f"/v1/models/{path}", body)
        return json.load(link.getresponse())


def body_for(model: str, rows: int) -> str:
    values = np.random.default_rng(0).normal(size=(rows, MODELS[model][0]))
    return json.dumps({"instances": values.round(4).tolist()})


def start_load(root: Path, port: int, path: str, body: str, connections: int, seconds: int):
    (root / "request.lua").write_text(SCRIPT % body)
    flags = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", f"-s{root}/request.lua"]
    url = f"http://127.0.0.1:{port}/v1/models/{path}:predict"
    return subprocess.Popen(["wrk", *flags, url], stdout=subprocess.PIPE, text=True)


def figures(load: subprocess.Popen) -> tuple[float, float, float, int, int]:
    """Requests a second, p50 and p99 in ms, and the requests answered and lost."""
    count, microseconds, p50, p99, lost = map(int, load.communicate()[0].split()[-5:])
    return count / microseconds * 1e6, p50 / 1000, p99 / 1000, count, lost


def resident_megabytes(process: subprocess.Popen) -> float:
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def compare(root: Path, port: int, seconds: int) -> None:
    print(f"{'':<34}{'graphc':>26}{'TensorFlow':>26}")
    print(
        f"{'model, rows, connections':<34}"
        + f"{'req/s':>10}{'p50 ms':>8}{'p99 ms':>8}" * 2
        + "  ratio"
    )
    with started(__file__, "--tensorflow", str(root)) as (_, peer):
        for model, rows, connections in CASES:
            body, found = body_for(model, rows), []
            wanted = ask(peer, f"{model}:predict", body)["predictions"]
            for at, path in [(port, model), (peer, model), (peer, f"{model}/threads")]:
                answer = ask(at, f"{path}:predict", body)["predictions"]
                np.testing.assert_allclose(answer, wanted, rtol=1e-3)
                found.append(figures(start_load(root, at, path, body, connections, seconds)))
                assert found[-1][-1] == 0, "requests failed"
            ours, theirs = found[0], max(found[1:])
            cells = "".join(f"{x[0]:>10.0f}{x[1]:>8.2f}{x[2]:>8.2f}" for x in (ours, theirs))
            print(f"{f'{model}, {rows}, {connections}':<34}{cells}{ours[0] / theirs[0]:>6.1f}x")


def swap(root: Path, server: subprocess.Popen, port: int, model: str) -> None:
    for version in range(2, SWAPS + 2):
        save(root / f"next-{version}", MODELS[model], seed=version)
    load, memory = start_load(root, port, model, body_for(model, 1), 16, 600), []
    try:
        for version in range(2, SWAPS + 2):
            (root / f"next-{version}").rename(root / model / str(version))
            old = f"{model}/versions/{version - 1}"
            while ask(port, old)["model_version_status"][0]["state"] != "END":
                time.sleep(0.05)
            memory.append(resident_megabytes(server))
            shutil.rmtree(root / model / str(version - 1))
    finally:
        load.send_signal(signal.SIGINT)
    rate, p50, p99, count, lost = figures(load)
    print(
        f"{SWAPS} swaps of {model}: {lost} of {count} requests lost, {rate:.0f} req/s, "
        f"p50 {p50:.2f} ms, p99 {p99:.2f} ms; MB resident after swaps 1, 5, 10, 15 and 20: "
        + ", ".join(f"{memory[at - 1]:.0f}" for at in (1, 5, 10, 15, 20))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="for each figure")
    parser.add_argument("--only", choices=["compare", "swap"])
    parser.add_argument("--tensorflow", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.tensorflow:
        serve_tensorflow(Path(arguments.tensorflow[0]), int(arguments.tensorflow[1]))
        return
    if not shutil.which("wrk"):
        sys.exit("this needs wrk: apt-get install wrk")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["XDG_CACHE_HOME"] = str(root / "cache")
        for name, sizes in MODELS.items():
            save(root / name / "1", sizes)
        models = " ".join(f'config {{ name: "{x}" base_path: "{root / x}" }}' for x in MODELS)
        (root / "config").write_text(f"model_config_list {{ {models} }}")
        flags = [f"--model_config_file={root}/config", "--file_system_poll_wait_seconds=0.1"]
        with started("-m", "graphc.cli", "serve", *flags, "--port=0", "--rest_api_port") as running:
            if arguments.only != "swap":
                compare(root, running[1], arguments.seconds)
            for model in MODELS if arguments.only != "compare" else ():
                swap(root, *running, model)


if __name__ == "__main__":
    main()
