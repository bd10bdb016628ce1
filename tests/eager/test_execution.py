"""What recording and caching must not change, and what they must save."""

import concurrent.futures
import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphc as tf
from graphc.eager.graph import eager_graph


@pytest.fixture(autouse=True)
def graph():
    with eager_graph().as_default() as graph:
        yield graph
    graph.seed = None


def make_training_step():
    layers = [tf.keras.layers.Dense(8, "relu"), tf.keras.layers.Dropout(0.1)]
    layers += [tf.keras.layers.BatchNormalization(), tf.keras.layers.Dense(3)]
    net, optimizer = tf.contrib.eager.Sequential(layers), tf.train.AdamOptimizer(lambda: rates[-1])
    generator, rates = np.random.default_rng(0), [0.05]

    def step():
        x = generator.normal(size=(32, 3)).astype(np.float32)
        rates[0] *= 0.999
        with tf.GradientTape() as tape:
            loss = tf.losses.sparse_softmax_cross_entropy(x.argmax(1), net(x, training=True))
        weights = net.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return step


def test_a_training_loop_stops_compiling_and_does_not_grow(graph):
    tf.set_random_seed(0)
    step = make_training_step()

    def train(count):
        for _ in range(count):
            loss = step()
        gc.collect()
        return float(loss), graph.recorder.programs.built, len(gc.get_objects())

    train(10), train(10)
    (_, built, objects), (loss, built_later, objects_later) = train(10), train(200)
    assert loss < 0.8 and built_later == built and objects_later < objects + 50


def test_a_loop_that_asks_for_nothing_is_cut_into_like_pieces(graph):
    x, built = tf.zeros(3), graph.recorder.programs.built
    for step in range(2000):
        x = (x + float(step)) * 1.0 - 1
    assert_array_equal(x, [sum(range(2000)) - 2000] * 3)
    assert graph.recorder.programs.built - built <= 5


def test_changing_sizes_and_indices_share_a_program(graph):
    data, built = np.arange(400, dtype=np.float32), graph.recorder.programs.built
    x = tf.constant(data)
    for at in range(1, 30):
        assert float(tf.reduce_sum(x[at : 2 * at]) + x[at]) == data[at : 2 * at].sum() + at
    assert graph.recorder.programs.built - built <= 3


def test_a_variable_that_is_dropped_frees_its_array(graph):
    v = tf.Variable(np.ones(100))
    v.assign_add(v * 2)
    assert v.numpy()[0] == 3
    array = weakref.ref(graph.session.store.get(v.op))
    del v
    gc.collect(), gc.collect()
    assert array() is None


def test_values_are_not_shared_with_the_programs_arrays():
    array = np.ones(20, np.float32)
    x, v = tf.convert_to_tensor(array), tf.Variable(array)
    y = x + array + v
    array[:] = x.numpy()[:] = v.numpy()[:] = 5
    assert_array_equal([x, y, v, pickle.loads(pickle.dumps(y))], np.outer([1, 3, 1, 3], [1] * 20))


def test_a_failure_names_its_line_and_spoils_only_what_follows_from_it():
    v, indices = tf.Variable(np.zeros(20)), tf.constant(np.arange(20) + 1)
    v.assign_add(np.ones(20))
    good = v * 2
    bad, line = tf.gather(good, indices), sys._getframe().f_lineno
    worse, fine = bad + 1, good + 1
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"test_execution\.py:{line}\b"):
        v.assign_add(worse)
    assert_array_equal([v, fine], [[1] * 20, [3] * 20])
    with pytest.raises(tf.errors.InvalidArgumentError):
        worse.numpy()


def test_shapes_and_assertions_fail_at_once():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"MatMul.*test_execution\.py"):
        tf.ones([2, 3]) @ tf.ones([2, 3])
    with pytest.raises(ValueError, match=r"test_execution\.py"):
        tf.Variable([1.0]).assign([1.0, 2.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="NaN"):
        tf.check_numerics(tf.log(tf.constant(-1.0)), "logarithm")
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.assert_less(tf.constant(2.0), 1.0)


def test_random_numbers_differ_between_calls_and_follow_the_seed():
    def draws():
        tf.set_random_seed(7)
        return [tf.random_uniform([4], seed=seed).numpy() for seed in [None, None, 1, 1]]

    first = draws()
    assert len({x.tobytes() for x in first}) == 4
    assert_array_equal(first, draws())
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(7)
        assert_array_equal(session.run(tf.random_uniform([4], seed=1)), first[2])


def test_a_gradient_sees_the_random_numbers_that_its_value_saw():
    x = tf.ones(100)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.dropout(x, rate=0.5)
        kept = y.numpy()
    assert_array_equal(tape.gradient(y, x), kept)
    with pytest.raises(RuntimeError, match="only be called once"):
        tape.gradient(y, x)


def test_what_needs_a_graph_says_so():
    v = tf.Variable(1.0)
    with pytest.raises(RuntimeError, match="GradientTape"):
        tf.gradients(v * v, v)
    with pytest.raises(RuntimeError, match="must be a function"):
        tf.train.AdamOptimizer().minimize(v * v)


def test_a_frozen_layer_keeps_its_averages():
    layer = tf.keras.layers.BatchNormalization(trainable=False)
    layer(tf.ones([4, 2]), training=True)
    assert_array_equal(layer.moving_mean, [0, 0])


def test_weights_are_loaded_before_a_model_first_uses_them(tmp_path):
    trained, fresh = (tf.keras.Sequential([tf.keras.layers.Dense(2)]) for _ in range(2))
    wanted = trained(tf.ones([1, 3]))
    trained.save_weights(tmp_path / "weights")
    fresh.load_weights(tmp_path / "weights")
    assert_array_equal(fresh(tf.constant(tf.ones([1, 3]))), wanted)


def test_a_functional_model_runs_the_ops_between_its_layers():
    x, inputs = np.float32([[1, 2, 3]]), tf.keras.Input([3])
    model = tf.keras.Model(inputs, tf.tanh(tf.keras.layers.Dense(2)(inputs)) * 2)
    model.weights[1].assign([1.0, -1.0])
    wanted = np.tanh(x @ model.get_weights()[0] + [1, -1]) * 2
    assert_allclose([model(x), model.predict(x)], [wanted] * 2, atol=1e-5)


def test_fit_takes_eager_tensors_and_datasets(tmp_path):
    x, found = tf.reshape(tf.range(8.0), [4, 2]) / 8, []
    logging = tf.keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)
    dataset = tf.data.Dataset.from_tensor_slices((x, x)).batch(4)
    for data in [(x.numpy(), x.numpy()), (x, x), (dataset,)]:
        model = tf.keras.Sequential([tf.keras.layers.Dense(2, kernel_initializer="ones")])
        model.compile("adam", "mse")
        found.append(model.fit(*data, epochs=3, verbose=0, callbacks=[logging]).history["loss"])
    assert found[0][-1] < found[0][0]
    assert_allclose(found[1:], [found[0]] * 2, rtol=1e-5)


def test_printing_happens_at_once(capfd):
    tf.print(tf.constant([1, 2]) * 2)
    assert capfd.readouterr().err == "[2 4]\n"


def test_threads_share_the_recording():
    start = tf.zeros(2)

    def total(scale):
        x = start
        for _ in range(100):
            x += scale
        return x.numpy()[0]

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert_allclose(list(pool.map(total, [1.0, 2.0, 3.0])), [100, 200, 300])


def test_a_function_sees_eager_updates_and_exports_them(tmp_path):
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    offset = tf.constant(4.0) * 2
    f = tf.contrib.eager.defun(lambda x: x * a + b + offset)
    assert f(tf.ones(2)).numpy().tolist() == [11, 11]
    a.assign(5.0)
    f.export(tmp_path)
    assert tf.load(tmp_path)(np.ones(2, np.float32)).tolist() == [15, 15]


def test_it_is_enabled_at_startup_only():
    with tf.Graph().as_default(), pytest.raises(ValueError, match="program startup"):
        tf.enable_eager_execution()
    program = "import graphc as tf; tf.enable_eager_execution(); print(tf.add(1, 2))"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "tf.Tensor(3, shape=(), dtype=int32)\n"
