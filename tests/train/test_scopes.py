"""`get_variable`, scopes, templates and initialisers."""

import numpy as np
import pytest

import graphc as tf
from tests.oracle import assert_matches_tensorflow, tensorflow


def nesting(tf):
    with tf.variable_scope("a") as a, tf.name_scope("ops"):
        yield tf.get_variable("v", [2]), tf.constant(1), a.original_name_scope
    with tf.variable_scope("a", reuse=True), tf.variable_scope("b", reuse=False) as b:
        yield b.name, b.reuse, b.original_name_scope, tf.constant(1)
    with tf.variable_scope("c"), tf.variable_scope(a, reuse=tf.AUTO_REUSE) as again:
        yield tf.get_variable("v"), tf.get_variable("w", 3, tf.int32), tf.constant(1)
        yield again.original_name_scope, again.trainable_variables(), a.reuse
    with tf.name_scope("x"), tf.variable_scope(a, auxiliary_name_scope=False):
        yield tf.constant(1), tf.get_local_variable("l", []), tf.local_variables()
    with tf.name_scope("x"), tf.variable_scope(tf.get_variable_scope(), dtype=tf.float64):
        yield tf.constant(1), tf.get_variable("top", []), tf.Variable(0, name="top")
    yield tf.get_variable("given", initializer=np.zeros((1, 2))), tf.global_variables()


def default_names(tf):
    def layer():
        with tf.variable_scope(None, "layer") as scope:
            return tf.get_variable("w", []), scope.original_name_scope

    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse) as net:
            yield layer(), layer()
    with tf.variable_scope(net, reuse=True):
        yield layer()
    yield layer(), layer()


def defaults_and_getters(tf):
    calls = []

    def getter(label):
        def get(getter, name, *args, **kwargs):
            calls.append((label, name, sorted(kwargs), kwargs["trainable"]))
            return getter(f"{name}_{label}", *args, **kwargs)

        return get

    with tf.variable_scope("a", regularizer=tf.abs, custom_getter=getter("outer")):
        with tf.variable_scope("b", custom_getter=getter("inner")):
            yield tf.get_variable("v", [1]), calls
        yield tf.get_variable("free", [1], regularizer=tf.no_regularizer)
    yield [x.name for x in tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)]


def templates(tf):
    def scale(x, size):
        return tf.identity(x * tf.get_variable("w", [size]), "out")

    for now in (False, False, True):
        template = tf.make_template("scale", scale, now, size=2)
        with tf.variable_scope("first"):
            yield template(1.0), template.variable_scope.name
        yield template(2.0), template.trainable_variables


@pytest.mark.parametrize("program", [nesting, default_names, defaults_and_getters, templates])
def test_names_are_tensorflows(program):
    def record(tf):
        with tf.Graph().as_default():
            return [repr(x) for x in program(tf)]

    assert record(tf) == record(tensorflow())


@pytest.mark.parametrize(
    ("reuse", "name", "options", "message"),
    [
        (False, "v", {}, "already exists.*test_scopes.py"),
        (True, "w", {}, "does not exist"),
        (True, "v", {"shape": [3]}, "specified shape"),
        (True, "v", {"dtype": tf.int32}, "specified dtype"),
        (False, "w", {"shape": [None]}, "must be fully defined"),
        (False, "w", {"shape": [1], "initializer": [1.0]}, "do not specify shape"),
        (False, "w", {"dtype": tf.int32, "initializer": [1.0]}, "don't match"),
    ],
)
def test_mistakes_in_sharing(reuse, name, options, message):
    tf.get_variable("v", [2])
    with tf.variable_scope("", reuse=reuse), pytest.raises(ValueError, match=message):
        tf.get_variable(name, **options)


def test_template_refuses_new_trainable_variables():
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    template()
    with pytest.raises(ValueError, match="after the first time"):
        template()


@pytest.mark.parametrize("shape", [[3, 5], [2, 2, 3, 4]])
def test_seeded_initialisers_give_tensorflows_numbers(shape):
    def build(tf):
        make = tf.initializers
        seeded = [make.random_normal, make.random_uniform, make.orthogonal, make.glorot_uniform]
        seeded += [make.uniform_unit_scaling, make.he_uniform, make.lecun_uniform]
        seeded += [make.truncated_normal, make.glorot_normal, make.he_normal, make.lecun_normal]
        initializers = [
            *(kind(seed=3) for kind in seeded),
            tf.variance_scaling_initializer(2.0, "fan_out", "untruncated_normal", seed=4),
            tf.constant_initializer([1, 2, 3]),
            tf.ones_initializer,
            tf.zeros_initializer(),
            *[make.identity(2.0)] * (len(shape) == 2),
        ]
        return [
            tf.get_variable(f"v{at}", shape, initializer=x) for at, x in enumerate(initializers)
        ]

    assert_matches_tensorflow(build, ways=["constant"])


def test_default_initialiser_is_glorot_uniform_or_zeros(sess):
    variables = tf.get_variable("w", [100, 50]), tf.get_variable("n", [2], tf.int64)
    sess.run(tf.global_variables_initializer())
    weights, counts = sess.run(variables)
    assert 0.19 < weights.max() <= 0.2 and -0.2 <= weights.min() < -0.19
    assert counts.tolist() == [0, 0]


@pytest.mark.parametrize("kind", ["glorot_normal", "orthogonal", "constant", "variance_scaling"])
def test_initialiser_configuration(kind):
    initializer = getattr(tf.initializers, kind)()
    config = initializer.from_config(initializer.get_config()).get_config()
    assert config == getattr(tensorflow().initializers, kind)().get_config()
