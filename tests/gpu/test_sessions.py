"""What a user of sessions and compiled functions sees of a GPU."""

import gc
import pickle
import sys
import threading

import numpy as np
import pytest

import graphc as tf
from graphc.runtime.cuda import devices
from graphc.runtime.cuda.memory import gpu_at, to_device
from tests.export.tools import batch, normal
from tests.gpu import fake_driver

SOFT = tf.ConfigProto(allow_soft_placement=True)


def classifier():
    x, y = tf.placeholder(tf.float32, [None, 37]), tf.placeholder(tf.int32, [None])
    weights = [tf.Variable(normal(37, 24) / 6), tf.Variable(normal(24, 10) / 5)]
    logits = tf.tanh(x @ weights[0]) @ weights[1]
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    return [loss, tf.train.AdamOptimizer(0.01).minimize(loss)], [x, y], weights


def test_training_matches_the_cpu_at_any_batch_size(gpu):
    outputs, inputs, weights = classifier()
    functions = [tf.compile(outputs, inputs, device=x) for x in ("cpu", "cuda")]
    for count in (20, 20, 7, 33, 1, 50):
        np.testing.assert_allclose(*(f(*batch(count))[0] for f in functions), rtol=1e-5)
    np.testing.assert_allclose(*(f.session.run(weights[0]) for f in functions), atol=1e-4)


def test_a_run_has_one_upload_and_one_wait(install):
    counts = install()
    step = tf.compile(*classifier()[:2], device="cuda")
    step(*batch(20))
    gc.collect()  # Freeing memory waits too.
    counts.clear()
    step(*batch(20))
    # The loss, and whether the labels were in range.
    assert (counts["upload"], counts["download"], counts["synchronize"]) == (1, 2, 1)
    assert counts["allocate"] == counts["allocate pinned"] == 0


def test_only_a_loop_that_depends_on_data_waits_each_trip(install):
    counts, x = install(), tf.placeholder(tf.float32, [None, 4])
    bound = tf.cast(tf.reduce_sum(x[:, 0]), tf.int32)
    conditions = {
        1: lambda i, y: i < tf.shape(x)[0],
        3: lambda i, y: i < bound,
        6: lambda i, y: y[0] < 5,
    }
    for waits, condition in conditions.items():
        total = tf.while_loop(condition, lambda i, y: [i + 1, y + x[i]], [0, tf.zeros(4)])[1]
        function = tf.compile(total, x, device="cuda")
        function(np.ones((5, 4)))
        gc.collect()
        counts.clear()
        np.testing.assert_array_equal(function(np.ones((5, 4))), [5] * 4)
        assert counts["synchronize"] == waits


def test_the_cpu_and_the_gpu_see_each_others_updates(gpu, sess):
    v = tf.Variable([1.0, 2.0])
    double = v.assign(v * 2)
    with tf.colocate_with(None, ignore_existing=True), tf.device("/gpu:0"):
        one = tf.ones(2)
    increment = v.assign_add(one)
    sess.run(v.initializer)
    for op in (double, double, increment, double, increment, increment, double):
        sess.run(op.op)
    np.testing.assert_array_equal(sess.run(v), [24, 40])
    v.load([0, 0], sess)
    np.testing.assert_array_equal(sess.run(increment), [1, 1])


def test_checkpoints_hold_and_replace_what_is_on_the_gpu(gpu, sess, tmp_path):
    with tf.device("/gpu:0"):
        v = tf.Variable(np.zeros(300, np.float32))
        increment = v.assign_add(tf.ones(300))
    saver = tf.train.Saver()
    sess.run(v.initializer)
    sess.run(increment)
    path = saver.save(sess, str(tmp_path / "model"))
    sess.run(increment)
    saver.restore(sess, path)
    np.testing.assert_array_equal(sess.run(increment), np.full(300, 2))


def test_a_bad_index_raises_as_on_the_cpu_and_changes_nothing(gpu):
    table, rows = tf.Variable(normal(5, 4)), tf.placeholder(tf.int32, [None])
    update = tf.scatter_add(table, rows, tf.gather(table, rows))
    messages = []
    for device in ("cpu", "cuda"):
        function = tf.compile(update, rows, device=device)
        with pytest.raises(tf.errors.InvalidArgumentError) as raised:
            function([1, 7])
        messages.append(raised.value.message)
        np.testing.assert_array_equal(
            function([1, 1]), normal(5, 4) * np.float32([[1], [3], [1], [1], [1]])
        )
    assert messages[0] == messages[1] and "7" in messages[0]


def test_a_session_outlives_a_lack_of_memory(install):
    install(memory_bytes=1 << 20)
    count = tf.placeholder(tf.int32, [])
    for result in (tf.cumsum(tf.ones([count]))[-1], tf.cumsum(tf.ones([1 << 20]))[count - 1]):
        function = tf.compile(result, count, device="cuda")
        with pytest.raises(tf.errors.ResourceExhaustedError):
            function(1 << 20)
    assert tf.compile(tf.cumsum(tf.ones([count]))[-1], count, function.session)(100) == 100


def test_closing_a_session_frees_its_memory_at_once(install):
    install()
    gc.collect()
    before, step = fake_driver.used_bytes[0], tf.compile(*classifier()[:2], device="cuda")
    step(*batch(20))
    assert fake_driver.used_bytes[0] > before
    step.session.close()
    assert fake_driver.used_bytes[0] == before


def test_python_runs_in_the_middle_of_a_step(gpu):
    x, seen = tf.placeholder(tf.float32, [None]), []
    kept = tf.py_func(lambda a: seen.append(a) or a[a > 2], [x * 2], tf.float32)
    words = tf.strings.join([tf.as_string(tf.cast(tf.reduce_sum(kept), tf.int32)), "!"])
    assert tf.compile(words, x, device="cuda")([1, 2, 3]) == b"10!"
    np.testing.assert_array_equal(seen, [[2, 4, 6]])


def test_threads_share_a_function(gpu):
    total, x = tf.Variable(0.0), tf.placeholder(tf.float32, [])
    function = tf.compile([x * 2, tf.assign_add(total, x, use_locking=True)], x, device="cuda")
    results = {}
    threads = [
        threading.Thread(target=lambda n=n: results.update({n: function(n)[0]})) for n in range(8)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert results == {n: 2 * n for n in range(8)} and function.session.run(total) == 28


class Foreign:
    """An array of another library's."""

    def __init__(self, array, skipped=0, **changes):
        self.memory = to_device(array, gpu_at(0))
        self.__cuda_array_interface__ = {
            "data": (self.memory.address + skipped * array.itemsize, False),
            "shape": array[skipped:].shape,
            "typestr": array.dtype.str,
            "version": 3,
            **changes,
        }


def test_arrays_on_the_device_never_visit_the_host(install):
    counts, data, x = install(), normal(600), tf.placeholder(tf.float32, [None])
    function = tf.compile(x * 2, x, device="cuda")
    given, out = Foreign(data), Foreign(np.zeros(600, np.float32))
    counts.clear()
    assert function(given, out=out) is out
    assert counts["upload"] == counts["download"] == 0
    np.testing.assert_array_equal(out.memory, data * 2)
    np.testing.assert_array_equal(function(Foreign(data, skipped=5, stream=7)), data[5:] * 2)
    assert counts["synchronize context"] == 1
    np.testing.assert_array_equal(tf.compile(x * 2, x, device="cpu")(given), data * 2)
    with pytest.raises(ValueError, match="dense"):
        function(Foreign(data, strides=(8,), shape=(300,)))
    with pytest.raises(TypeError, match="must be float32"):
        function(Foreign(data.astype(np.float64)))
    with pytest.raises(ValueError, match="shape"):
        function(data[:5], out=out)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_arrays_of_real_libraries(library):
    if not devices.usable_devices():
        pytest.skip("needs a GPU")
    module, x = pytest.importorskip(library), tf.placeholder(tf.float32, [None])
    ones = module.ones(
        1000, dtype=module.float32, **{"device": "cuda"} if library == "torch" else {}
    )
    assert float(tf.compile(x * 2, x, device="cuda")(ones, out=ones * 0).sum()) == 2000


def test_a_pickled_function_keeps_its_device_and_values(install):
    counts, v = install(), tf.Variable(1.0)
    function = tf.compile(v.assign_add(1.0), device="cuda")
    function()
    counts.clear()
    assert pickle.loads(pickle.dumps(function))() == 3 and counts["launch"]


def test_kernels_are_shown_without_a_gpu():
    x = tf.placeholder(tf.float32, [None, 64])
    function = tf.compile(tf.nn.softmax(x), x, device="cuda")
    assert function.ir("ptx").count(".entry") == 1 and "barrier" in function.ir("loops")
    assert tf.compile(function.outputs, x).ir("ptx") == function.ir("asm")


def test_the_interpreter_can_check_each_run(gpu, monkeypatch):
    monkeypatch.setenv("GRAPHC_CHECK", "interpreter")
    step = tf.compile(*classifier()[:2], device="cuda")
    assert step(*batch(20))[0] > step(*batch(20))[0]


# Placement


def on_gpu(number=0):
    with tf.device(f"/gpu:{number}"):
        return tf.add(tf.constant([1.0]), tf.placeholder_with_default([2.0], [1]), name="sum")


def test_freeing_a_session_does_not_reorder_queued_work(install, monkeypatch):
    """Freeing waits for the stream, and the collector may do that at any allocation."""
    install()
    launch, held = fake_driver.emulator.Module.launch, [tf.Session()]
    assert held[0].run(on_gpu()) == 3
    held[0].cycle = held[0]

    def launch_with_garbage(*arguments):
        held.clear()
        if gc.isenabled():
            gc.collect()
        launch(*arguments)

    monkeypatch.setattr(fake_driver.emulator.Module, "launch", launch_with_garbage)
    assert tf.Session().run(on_gpu()) == 3


def test_a_gpu_is_used_only_when_asked_for(install, monkeypatch, capsys):
    counts, plain, logging = install(), tf.ones(2) + 1, tf.ConfigProto(log_device_placement=True)
    tf.Session(config=logging).run(plain)
    assert (
        not counts["launch"]
        and "add: (Add" in (log := capsys.readouterr().err)
        and "GPU" not in log
    )
    assert tf.Session(config=logging).run(on_gpu()) == 3 and counts["launch"]
    assert "sum: (Add): /job:localhost/replica:0/task:0/device:GPU:0" in capsys.readouterr().err
    counts.clear()
    hiding = tf.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    assert tf.Session(config=hiding).run(on_gpu()) == 3 and not counts["launch"]
    monkeypatch.setenv("GRAPHC_DEVICE", "cuda")
    assert list(tf.Session().run(plain)) == [2, 2] and counts["launch"]


@pytest.mark.parametrize(
    ("capabilities", "reason"),
    [
        (None, "pycuda is not installed"),
        ((), "finds no GPU"),
        (((7, 5),), r"has Emulated GPU \(7.5\)"),
    ],
)
def test_a_missing_gpu_is_explained(install, monkeypatch, recwarn, capabilities, reason):
    install(capabilities=capabilities)
    if capabilities is None:
        monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    total = on_gpu()
    assert tf.Session(config=SOFT).run(total) == 3 and not recwarn
    with pytest.warns(RuntimeWarning, match=reason):
        assert tf.Session().run(total) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{reason}.*allow_soft_placement"):
        tf.Session(config=tf.ConfigProto()).run(total)
    with pytest.raises(tf.errors.InvalidArgumentError, match=reason):
        tf.compile(total, device="cuda")()
    assert tf.compile(total, device="cpu")() == 3
    with pytest.raises(ValueError, match="a device is"):
        tf.compile(total, device="tpu")


def towers(count):
    x, y = tf.placeholder(tf.float32, [None, 37]), tf.placeholder(tf.int32, [None])
    with tf.device("/cpu:0"):
        w = tf.Variable(normal(37, 10) / 6)
    gradients = []
    for number, (images, labels) in enumerate(
        zip(tf.split(x, count), tf.split(y, count), strict=True)
    ):
        with tf.device(f"/gpu:{number}"):
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels=labels, logits=images @ w
            )
            gradients += tf.gradients(tf.reduce_mean(losses), w)
    return tf.assign_sub(w, tf.add_n(gradients) / count), x, y


@pytest.mark.parametrize("present", [1, 2, 3])
def test_towers_run_side_by_side_on_their_own_gpus(install, present):
    counts = install(capabilities=((8, 0),) * present)
    update, *inputs = towers(3)
    session, reference = tf.Session(config=SOFT), tf.compile(update, inputs, device="cpu")
    session.run(tf.global_variables_initializer())
    function = tf.compile(update, inputs, session)
    for count in (24, 6, 9, 30):
        np.testing.assert_allclose(function(*batch(count)), reference(*batch(count)), atol=1e-5)
    assert [bool(counts[f"launch on {n}"]) for n in range(3)] == [n < present for n in range(3)]
    assert counts["most streams at work"] == present
    images, labels = batch(30)
    with pytest.raises(tf.errors.InvalidArgumentError):
        function(images, np.where(np.arange(30) == 15, 10, labels))
    np.testing.assert_allclose(function(images, labels), reference(images, labels), atol=1e-5)
