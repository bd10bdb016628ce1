import numpy as np
import pytest

import graphc as tf
from graphc import compiler
from tests.programs import library_cases, network_cases, session_cases
from tests.recorded import assert_matches_record, cases_of


@pytest.mark.parametrize(
    "case",
    [*cases_of(library_cases), *cases_of(network_cases), *cases_of(session_cases)],
    ids=lambda case: case.__name__,
)
def test_matches_tensorflow(case):
    assert_matches_record(case)


def test_the_tutorials_network_learns(sess):
    mnist = library_cases.module(tf, "examples.tutorials.mnist.mnist")
    tf.set_random_seed(0)
    logits = mnist.inference(np.eye(10, mnist.IMAGE_PIXELS, dtype=np.float32) * 9, 32, 16)
    step = mnist.training(mnist.loss(logits, np.arange(10)), 0.2)
    sess.run(tf.global_variables_initializer())
    for _ in range(100):
        sess.run(step)
    assert sess.run([mnist.evaluation(logits, np.arange(10)), "global_step:0"]) == [10, 100]
    assert tf.trainable_variables()[-1].name == "softmax_linear/biases:0"


def test_fetching_or_assigning_a_variable_is_compiled_only_when_repeated(sess, monkeypatch):
    calls, original = [], compiler.compile_function
    monkeypatch.setattr(compiler, "compile_function", lambda *x: calls.append(x) or original(*x))
    variable = tf.Variable(np.arange(3.0))
    sess.run(variable.initializer)
    variable.load([4, 5, 6], sess)
    assert list(sess.run(variable)) == [4, 5, 6] and not calls
    assert all(list(sess.run(variable)) == [4, 5, 6] for _ in range(3)) and len(calls) == 1
