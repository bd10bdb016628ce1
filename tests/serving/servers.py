"""A server on a thread of the test's process, clients for it, and small models."""

import asyncio
import contextlib
import http.client
import json
import threading
import time

import grpc
import numpy as np
import uvloop

import graphc as tf
from graphc.serving.options import Options
from graphc.serving.repository import config_of_one
from graphc.serving.server import Server


def save(path, build):
    """`build()` gives the inputs and the outputs of a SavedModel's default signature."""
    with tf.Graph().as_default(), tf.Session() as session:
        inputs, outputs = build()
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(path), inputs, outputs)
    return path


def scaling(factor):
    def build():
        x = tf.placeholder(tf.float32, [None])
        return {"x": x}, {"y": x * tf.Variable(np.float32(factor))}

    return build


def call(port, path, body=None, headers=None):
    """The status and the parsed answer. With a body it is a POST."""
    if not isinstance(body, bytes | None):
        body = json.dumps(body).encode()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as link:
        link.request("GET" if body is None else "POST", path, body, headers or {})
        response = link.getresponse()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, (json.loads if is_json else bytes.decode)(response.read())


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Client:
    def __init__(self, server):
        self.server, self.port = server, server.rest_port
        self.channel = grpc.insecure_channel(
            f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]
        )

    def __call__(self, path, body=None, headers=None):
        return call(self.port, f"/v1/models/{path}", body, headers)

    def predict(self, model, **request):
        status, answer = self(f"{model}:predict", request)
        assert status == 200, answer
        return answer["predictions" if "instances" in request else "outputs"]

    def states(self, model):
        return {int(x["version"]): x["state"] for x in self(model)[1]["model_version_status"]}


@contextlib.contextmanager
def serving(config, **options):
    """`config` is a ModelServerConfig, or the base path of a model named m."""
    config = config if hasattr(config, "model_config_list") else config_of_one("m", config)
    options = {"port": 0, "rest_api_port": 0, "file_system_poll_wait_seconds": 0.02} | options
    loop, server = uvloop.new_event_loop(), Server(config, Options(**options))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    running = server.running()
    try:
        asyncio.run_coroutine_threadsafe(running.__aenter__(), loop).result()
        try:
            client = Client(server)
            with client.channel:
                yield client
        finally:
            asyncio.run_coroutine_threadsafe(running.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
