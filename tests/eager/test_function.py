import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphc as tf

X = np.float32([[1, 2], [3, 4]])


def counted(python_function, **options):
    traces = []

    def body(*args, **kwargs):
        traces.append(args)
        return python_function(*args, **kwargs)

    return tf.function(body, **options), traces


def test_a_function_trains_a_variable_with_no_session():
    w = tf.Variable(tf.zeros([2, 1]))

    @tf.function
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ w - y) ** 2)
        w.assign_sub(0.1 * tape.gradient(loss, w))
        return loss

    x = np.random.default_rng(0).normal(size=(32, 2)).astype(np.float32)
    y = x @ np.float32([[2], [-1]])
    losses = [train(x, y) for _ in range(200)]
    assert losses[0] == pytest.approx(np.mean(y**2))
    assert_allclose(w.numpy(), [[2], [-1]], atol=1e-4)
    w.load([[0], [0]])
    assert train(x, y) == losses[0]


def test_there_is_a_trace_for_each_type_shape_and_python_value():
    f, traces = counted(lambda x, scale=1: x * scale)
    for _ in range(2):
        assert_array_equal(f(X), X)
        assert_array_equal(f(X.T), X.T)
        assert f(X.astype(np.int32)).dtype == np.int32
        assert_array_equal(f(X[:1]), X[:1])
        assert_array_equal(f(X, 2), 2 * X)
        assert_array_equal(f(X, X), X * X)
        assert np.isnan(f(X, float("nan"))).all()
    assert len(traces) == 6


def test_a_python_number_is_not_taken_for_a_scalar_array():
    f = tf.function(lambda x: tf.constant(isinstance(x, float)))
    assert [f(np.array(1.0)), f(np.array(1.0)), f(1.0)] == [False, False, True]


def test_repeated_calls_go_straight_to_native_code(monkeypatch):
    f, x = tf.function(lambda a, b: (a - b, b)), tf.placeholder(tf.float32, [2, 2])
    compiled = tf.compile(x + 1, x)
    f(X, X), compiled(X)
    monkeypatch.delattr(tf.Session, "run")
    assert_array_equal(f(3 * X, X), (2 * X, X))
    assert_array_equal(compiled(2 * X), 2 * X + 1)


def test_compiled_functions_keep_the_order_of_their_inputs(sess):
    a, b = tf.placeholder(tf.float32, [2, 2]), tf.placeholder(tf.float32, [2, 2])
    y = a - b
    first, second = tf.compile(y, [a, b]), tf.compile(y, [b, a])
    for _ in range(2):
        assert_array_equal(first(2 * X, X), X)
        assert_array_equal(second(2 * X, X), -X)
    sess.close()
    with pytest.raises(RuntimeError, match="closed"):
        first(X, X)


def test_an_input_signature_has_one_trace_and_is_checked():
    f, traces = counted(tf.reduce_sum, input_signature=[tf.TensorSpec([None, 2])])
    assert [f(X), f(X[:1]), f([[1, 1]] * 3), f(X.astype(np.float64))] == [10, 3, 6, 10]
    assert f.get_concrete_function()(X) == 10 and len(traces) == 1
    with pytest.raises(ValueError, match="do not fit its input_signature"):
        f(np.ones((2, 3), np.float32))


def test_relaxed_shapes_stop_the_tracing():
    f, traces = counted(tf.reduce_sum, experimental_relax_shapes=True)
    assert [f(np.ones((n, 2), np.int32)) for n in range(1, 6)] == [2, 4, 6, 8, 10]
    assert [x.shape.as_list() for (x,) in traces] == [[1, 2], [None, 2]]


def test_structures_go_in_and_come_out():
    @tf.function
    def f(pair, *, named):
        return {"sum": pair[0] + pair[1] + named["b"], "rest": ([named["a"] + "!"], None)}

    result = f((X, X), named={"b": X, "a": np.array(["hi"])})
    assert_array_equal(result["sum"], 3 * X)
    assert result["rest"][0][0].tolist() == [b"hi!"] and result["rest"][1] is None


def test_stateful_ops_run_in_program_order():
    v, seen = tf.Variable(1.0), []

    @tf.function
    def f(x):
        before = v + 0
        v.assign(v * 10)
        tf.py_func(seen.append, [v], [])
        tf.cond(x > 0, lambda: [v.assign_add(2), v.assign(v * 2), x][-1], lambda: x)
        tf.while_loop(lambda i: i < 3, lambda i: [v.assign_add(1), i + 1][-1], [0])
        tf.py_func(seen.append, [v], [])
        return before, v

    assert f(np.float32(1)) == (1, 27) and f(np.float32(-1)) == (27, 273)
    assert seen == [10, 27, 270, 273]


def test_a_value_that_was_read_stays_as_it_was():
    v, w = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function
    def swap():
        a, b = v.value(), tf.convert_to_tensor(w)
        v.assign(b), w.assign(a)
        return a, tf.gradients(a * b * v, [v, w])

    assert swap() == (1, [6, 2]) and (v.numpy(), w.numpy()) == (2, 1)


def test_the_gradient_of_a_gather_stays_sparse():
    table, optimizer = tf.Variable(X), tf.train.MomentumOptimizer(1.0, 0.5)
    step = tf.function(lambda rows: optimizer.minimize(lambda: tf.gather(table, rows)))
    assert step(np.int32([0])) is step(np.int32([1])) is None
    assert_array_equal(table.numpy(), X - 1)


class Scaler:
    total = None

    @tf.function
    def __call__(self, x):
        if self.total is None:
            self.total = tf.Variable(tf.reduce_sum(x))
        self.total.assign_add(1)
        return x * self.total


def test_methods_make_their_own_variables_on_the_first_call():
    first, second = Scaler(), Scaler()
    assert [first(X)[0, 0], first(X[:1])[0, 0], second(X[:1])[0, 0]] == [11, 12, 4]
    first.total = None
    assert copy.deepcopy(first)(X)[0, 0] == pickle.loads(pickle.dumps(first))(X)[0, 0] == 11


def test_a_variable_made_on_every_trace_is_refused():
    f = tf.function(lambda x: x * tf.Variable(2.0))
    assert_array_equal(f(X), 2 * X)
    with pytest.raises(ValueError, match=r"new variable each time.*test_function\.py"):
        f(X[:1])


def test_layers_and_optimizers_work_inside():
    layer, optimizer = tf.keras.layers.Dense(1), tf.train.AdamOptimizer(0.1)

    @tf.function
    def train(x):
        loss = tf.reduce_mean((layer(x) - 1) ** 2)
        optimizer.minimize(loss)
        return loss

    assert [train(X) for _ in range(500)][-1] < 1e-4
    assert_allclose(X @ layer.get_weights()[0] + layer.bias.numpy(), 1, atol=0.02)


def test_calls_nest_in_functions_and_graphs():
    count = tf.Variable(0)

    @tf.function
    def inner(x):
        count.assign_add(1)
        return x * x

    inner(X)
    assert_array_equal(tf.function(lambda x: inner(x) + inner(X))(2 * X), 5 * X * X)
    assert count.numpy() == 3
    x = tf.placeholder(tf.float32)
    y = inner(x)
    with tf.Session() as session:
        session.run(count.initializer)
        assert session.run([y, tf.gradients(y, x)], {x: 3}) == [9, [6]]
        inner(X)
        assert session.run(count) == 2
    inner(X)
    assert count.numpy() == 4


@pytest.mark.parametrize("body", [lambda x: 1 if x > 0 else 0, range, lambda x: x.numpy(), int])
def test_python_control_flow_points_to_cond_and_while_loop(body):
    with pytest.raises(TypeError, match=r"tf\.cond.*tf\.while_loop"):
        tf.function(lambda x: body(x))(np.int32(3))


def test_a_function_is_inspected_and_exported(tmp_path):
    total = tf.Variable(np.float32([0, 0]))

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def f(x):
        total.assign_add(tf.reduce_sum(tf.tanh(x), 0))
        return total * 2

    assert "tanh" in f.ir("ssa") and "test_function.py" in str(f.profile(X, runs=1))
    assert f.explain(X, profile=False) is not None
    once = f(X)
    f.export(tmp_path)
    assert_allclose(tf.load(tmp_path)(X), 2 * once, rtol=1e-6)
