"""Sessions on real servers. `test_hosts.py` runs this file inside a network namespace."""

import os
import threading

import numpy as np
import pytest

import graphc as tf

pytestmark = pytest.mark.skipif(
    not os.environ.get("GRAPHC_TEST_ISOLATED"), reason="Ray runs only in a network namespace"
)


@pytest.fixture(scope="module")
def servers():
    return tf.test.create_local_cluster(1, 2)


@pytest.fixture
def target(servers):
    tf.Session.reset(servers[0][0].target)
    with tf.Graph().as_default():
        yield servers[0][0].target


def trained(build, target, steps=3):
    with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(2)):
        loss, feeds = build(np.random.default_rng(0))
        step = tf.train.get_or_create_global_step()
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train = tf.train.AdamOptimizer(0.05).minimize(loss, step)
        with tf.Session(target) as sess:
            sess.run(tf.global_variables_initializer())
            history = [sess.run([loss, train, step], feeds)[::2] for _ in range(steps)]
            return [np.array(history), *sess.run(tf.global_variables())]


def dense(x, units, seed):
    return tf.layers.dense(x, units, kernel_initializer=tf.random_normal_initializer(seed=seed))


def normalized(rng):
    x = tf.placeholder(tf.float32, [None, 4])
    hidden = tf.layers.batch_normalization(dense(x, 5, 1) ** 2, training=True)
    y = dense(tf.nn.dropout(hidden, rate=0.25, seed=3), 1, 2)
    return tf.reduce_mean((y - 1) ** 2), {x: rng.normal(size=(6, 4))}


def recurrent(rng):
    ids = tf.placeholder(tf.int32, [None, None])
    random = tf.random_normal_initializer(seed=1)
    with tf.variable_scope("model", initializer=random):
        table = tf.get_variable("table", [10, 3], partitioner=tf.fixed_size_partitioner(2))
        rows = tf.nn.embedding_lookup(table, ids)
        outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), rows, dtype=tf.float32)
    return tf.reduce_mean(outputs**2), {ids: rng.integers(10, size=(2, 4))}


def layers_on_other_tasks(rng):
    @tf.custom_gradient
    def halve_gradient(x):
        return tf.identity(x), lambda grad: grad / 2

    data = tf.data.Dataset.from_tensor_slices(rng.normal(size=(4, 2, 3)).astype(np.float32))
    x = data.make_one_shot_iterator().get_next()
    with tf.device("/job:ps/task:1"):
        x = halve_gradient(tf.tanh(dense(x, 4, 1)))
    return tf.reduce_sum(tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x) ** 2), {}


@pytest.mark.parametrize("build", [normalized, recurrent, layers_on_other_tasks])
def test_training_matches_one_process(target, build):
    for got, wanted in zip(trained(build, target), trained(build, ""), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4)


def test_reads_see_the_writes_that_they_depend_on(target):
    with tf.device("/job:ps/task:0"):
        v = tf.Variable(1.0)
    with tf.device("/job:ps/task:1"):
        twice, copy = tf.Variable(v * 2), tf.Variable(v.initialized_value())
    add = v.assign_add(1)
    with tf.control_dependencies([add]):
        after = v + 0
    with tf.Session(target) as sess:
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized") as caught:
            sess.run(v + 1)
        assert caught.value.op.graph is sess.graph
        sess.run(tf.global_variables_initializer())
        assert sess.run([twice, copy]) == [2, 1]
        assert sess.run([v + 0, after, v]) == [1, 2, 2]
        assert sess.run([v * 2, v], {v: 4}) == [8, 4]


def test_state_outlives_sessions_until_a_reset(target):
    def build():
        with tf.device("/job:ps"):
            with tf.container("other"):
                apart = tf.Variable([1, 2], name="apart")
            return tf.Variable("a", name="v"), apart, tf.FIFOQueue(3, tf.int32, shared_name="q")

    with tf.Session(target, tf.Graph()) as sess:
        v, _, queue = build()
        sess.run([tf.global_variables_initializer(), queue.enqueue(7)])
        sess.run(v.assign(v + "b"))
    v, _, queue = build()
    old = tf.Session(target)
    assert old.run([v, queue.dequeue()]) == [b"ab", 7]
    tf.Session.reset(target, ["other"])
    with pytest.raises(tf.errors.AbortedError):
        old.run(v)
    assert tf.Session(target).run(tf.report_uninitialized_variables()).tolist() == [b"apart"]
    with tf.Session(target, tf.Graph()) as sess, tf.device("/job:ps"):
        other_type = tf.Variable(1.0, name="v")
        with pytest.raises(tf.errors.InvalidArgumentError, match="holds v as object"):
            sess.run(other_type)


def test_waits_end(target):
    with tf.device("/job:ps/task:0"):
        queue = tf.FIFOQueue(3, tf.int32, shared_name="q")
    with tf.device("/job:ps/task:1"):
        failing = tf.Variable(0).assign_add(1)
    take = queue.dequeue()
    with tf.Session(target) as sess:
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(take, options=tf.RunOptions(timeout_in_ms=50))
        with pytest.raises(tf.errors.FailedPreconditionError):
            sess.run([take, failing])
    with tf.Session(target) as sess:
        threading.Timer(0.2, tf.Session(target).run, [queue.enqueue(5)]).start()
        assert sess.run(take) == 5


def test_large_results_are_the_callers_own(target):
    with tf.device("/job:ps/task:0"):
        large, small = tf.Variable(tf.range(2**20)), tf.Variable(tf.range(2**13))
    with tf.Session(target) as sess:
        sess.run(tf.global_variables_initializer())
        first, share = sess.run([large, small])
        first += 1
        for _ in range(3):
            sess.run(large.assign_add(large))
        np.testing.assert_array_equal(sess.run(large), np.arange(2**20) * 8)
        np.testing.assert_array_equal(first, np.arange(2**20) + 1)
        assert share.base is None


def test_python_and_files_stay_in_the_program(target, tmp_path):
    seen = []
    with tf.device(tf.train.replica_device_setter(2)):
        a, b = tf.Variable([1.0, 2.0]), tf.Variable(3)
        note, saver = tf.py_func(seen.append, [a * 2], []), tf.train.Saver()
    with tf.Session(target) as sess:
        sess.run(tf.global_variables_initializer())
        path = saver.save(sess, str(tmp_path / "model"))
        tf.Session.reset(target)
    with tf.Session(target) as sess:
        saver.restore(sess, path)
        assert sess.run([note, b])[1] == 3 and seen[0].tolist() == [2, 4]


def test_devices(target, servers):
    with tf.device("/job:ps/task:2"):
        x = tf.constant(1) + 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="asks for /job:ps/task:2"):
        tf.Session(target).run(x)
    assert tf.Session(target, config=tf.ConfigProto(allow_soft_placement=True)).run(x) == 2
    assert tf.Session(target).list_devices()[1].name == "/job:ps/replica:0/task:1/device:CPU:0"
    with pytest.raises(tf.errors.UnknownError, match="Could not start"):
        tf.train.Server({"a": [target.removeprefix("grpc://")]})


def test_supervised_workers_average_dense_and_sparse_gradients(target):
    def work(index):
        with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(2)):
            table, scale = tf.Variable(tf.zeros([3, 1])), tf.Variable(0.0)
            loss = tf.reduce_sum(tf.gather(table, [index, 2])) + scale * (1 + 2 * index)
            sync = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 2)
            train = sync.minimize(loss, tf.train.get_or_create_global_step())
            tokens = sync.get_init_tokens_op()
            supervisor = tf.train.Supervisor(
                is_chief=not index,
                local_init_op=sync.local_step_init_op if index else sync.chief_init_op,
                ready_for_local_init_op=sync.ready_for_local_init_op,
                recovery_wait_secs=0.1,
            )
            with supervisor.managed_session(target) as sess:
                if not index:
                    sess.run(tokens)
                    supervisor.start_queue_runners(sess, [sync.get_chief_queue_runner()])
                for _ in range(4):
                    sess.run(train)
                results[index] = sess.run([table, scale])

    results = {}
    other = threading.Thread(target=work, args=[1])
    other.start()
    work(0)
    other.join()
    assert [(x.ravel().tolist(), y) for x, y in results.values()] == [([-2, -2, -4], -8)] * 2
