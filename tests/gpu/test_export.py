"""Libraries for CUDA, called through their C interface."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

import graphc as tf
from graphc import cli
from graphc.runtime.cuda.memory import Allocation, gpu_at, to_device
from tests.export.tools import STRICT, batch, classifier, normal
from tests.gpu import fake_library
from tests.gpu.conftest import ON_HARDWARE

BAD_ARGUMENT, WORKSPACE_TOO_SMALL, CAPACITY_TOO_SMALL = 1, 2, 3


class Caller:
    """What a C program would do."""

    def __init__(self, folder, weights=None):
        self.gpu = gpu_at(0)
        if ON_HARDWARE:
            ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        else:
            fake_library.load()
        self.library = ctypes.CDLL(str(folder / "libnet.so"))
        self.variables = Allocation(self.gpu, self.call("variables_bytes"))
        stream = self.gpu.stream.handle if ON_HARDWARE else fake_library.handle_of(self.gpu.stream)
        file = (0, 0) if weights is None else (weights.ctypes.data, weights.size)
        self.context = (ctypes.c_int64 * 7)(0, 0, 0, self.variables.address, *file, stream)
        assert self.call("reset", ctypes.addressof(self.context), returns=ctypes.c_int) == 0

    def call(self, name, *words, returns=ctypes.c_size_t):
        function = self.library[f"net_{name}"]
        function.restype = returns
        with self.gpu:
            return function(*map(ctypes.c_int64, words))

    def run(self, name, sizes, *arrays, shortfall=0, shift=0, host=()):
        """The status, and the arrays afterwards. `host` are arrays that follow and stay there."""
        workspace = Allocation(self.gpu, self.call(f"{name}_workspace_bytes", 0, *sizes))
        self.context[:2] = workspace.address, workspace.size - shortfall
        copies = [to_device(np.asarray(x), self.gpu) for x in arrays]
        pointers = [*(x.address + shift for x in copies), *(x.ctypes.data for x in host)]
        context = ctypes.addressof(self.context)
        status = self.call(name, context, *sizes, *pointers, returns=ctypes.c_int)
        return status, *map(np.asarray, copies)

    def message(self, status):
        return self.call("message", status, returns=ctypes.c_char_p).decode()


@pytest.mark.parametrize("weights", ["embedded", "file"])
def test_a_library_trains_as_the_session_does(gpu, sess, tmp_path, weights):
    on_gpu, shapes = classifier(sess.twin("cuda"))
    tf.export_library(on_gpu, tmp_path, shapes=shapes, weights=weights)
    stored = np.fromfile(tmp_path / "net.weights", np.uint8) if weights == "file" else None
    net, (images, labels) = Caller(tmp_path, stored), batch(21)
    train, predict = (
        tf.compile(f.outputs, f.inputs, sess) for f in map(on_gpu.get, ["train_step", "predict"])
    )
    for _ in range(2):
        status, _, _, loss = net.run("train_step", [21], images, labels, np.float32(0))
        assert status == 0
        np.testing.assert_allclose(loss, train(images, labels)[0], rtol=1e-5)
    status, *_ = net.run("train_step", [21], images, labels + 5, np.float32(0))
    assert "is not in [0, 10)" in net.message(status) or "label" in net.message(status)
    room = np.zeros((21, 10), np.float32)
    status, _, chances = net.run("predict", [21], images, room)
    assert status == 0
    np.testing.assert_allclose(chances, predict(images), rtol=1e-4, atol=1e-6)
    assert net.run("predict", [21], images, room, shortfall=1)[0] == WORKSPACE_TOO_SMALL
    assert net.run("predict", [21], images, room, shift=4)[0] == BAD_ARGUMENT


def test_loops_large_tiles_and_sizes_that_depend_on_data(gpu, tmp_path):
    x = tf.placeholder(tf.float32, [128, 128])
    (halved,) = tf.while_loop(
        lambda y: tf.reduce_max(y) > 1, lambda y: [y / 2], [x @ x], return_same_structure=True
    )
    function = tf.compile(tf.boolean_mask(halved[0], halved[0] > 0), x, device="cuda")
    function.export(tmp_path)
    data, shape = normal(128, 128), np.zeros(1, np.int64)
    expected = tf.compile(function.outputs, x)(data)
    net = Caller(tmp_path)
    status, _, found = net.run("run", [128], data, np.zeros(128, np.float32), host=[shape])
    assert (status, shape[0]) == (0, expected.size)
    np.testing.assert_allclose(found[: shape[0]], expected, atol=1e-5)
    assert net.run("run", [3], data, np.zeros(3, np.float32), host=[shape])[0] == CAPACITY_TOO_SMALL


def test_the_command_needs_no_gpu(tmp_path, fresh_graph):
    tf.nn.softmax(tf.placeholder(tf.float32, [None, 16], name="x") @ normal(16, 10))
    (tmp_path / "model.pb").write_bytes(fresh_graph.as_graph_def().SerializeToString())
    out = tmp_path / "out"
    assert not cli.main(["compile", str(tmp_path / "model.pb"), "-o", str(out), "--device", "cuda"])
    assert "void *stream;" in (out / "net.h").read_text()
    assert "-lcuda" in (out / "net.pc").read_text()
    assert b".target sm_80" in (out / "libnet.a").read_bytes()
    with pytest.raises(ValueError, match="on a GPU"):
        tf.load(out)
    if not (includes := fake_library.include_flags()):
        pytest.skip("the example needs cuda.h")
    command = ["cc", *STRICT, *includes, "net_example.c"]
    subprocess.run([*command, "-fsyntax-only"], cwd=out, check=True)
    if ON_HARDWARE:
        subprocess.run(
            [*command, "libnet.a", "-l:libcuda.so.1", "-o", "example"], cwd=out, check=True
        )
        assert b"= 0.1" in subprocess.check_output([os.fspath(out / "example")])
