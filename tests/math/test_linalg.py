"""Diagonals, solvers and factorisations, against TensorFlow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphc
from tests.math.building import loss, random, with_gradients
from tests.oracle import assert_matches_tensorflow, evaluate

each_field = pytest.mark.parametrize(
    ("dtype", "way"), [(np.float64, "symbolic"), (np.complex128, "fed")]
)


def positive_definite(*shape, dtype=np.float64):
    root = random(*shape, dtype=dtype)
    return root @ root.conj().mT + np.eye(shape[-1])


@pytest.mark.parametrize("shape", [(2, 3, 4), (4, 2)])
def test_main_diagonals(shape):
    def build(tf, x):
        part = tf.matrix_diag_part(x)
        ys = [part, tf.matrix_diag(x), tf.matrix_set_diag(x, part * 3), tf.trace(x), tf.diag(part)]
        ys += [tf.diag_part(tf.diag(part)), tf.matrix_transpose(x)]
        ys += [tf.matrix_band_part(x, *band) for band in [(0, -1), (1, 0), (-1, 1)]]
        eyes = tf.eye(3), tf.eye(2, tf.shape(x)[0], [2], tf.int32), tf.eye(2, dtype=tf.bool)
        return with_gradients(tf, ys, [x]), eyes

    assert_matches_tensorflow(build, random(*shape))


@pytest.mark.parametrize("align", ["LEFT_LEFT", "RIGHT_LEFT", "LEFT_RIGHT"])
def test_bands_of_diagonals(align):
    def build(tf, x):
        ys = []
        for k in (1, -2, (-1, 2), (1, 3)):
            part = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
            ys += [part, tf.linalg.set_diag(x, -part, k=k, align=align)]
            ys += [tf.linalg.diag(part, k=k, padding_value=7, align=align)]
            ys += [tf.linalg.diag(part, k=k, num_rows=3, num_cols=4, align=align)]
        return ys

    assert_matches_tensorflow(build, random(2, 3, 4), ways=["symbolic"])


@each_field
def test_solvers(dtype, way):
    def build(tf, a, b):
        ys = [tf.matrix_inverse(a), tf.matrix_inverse(a, adjoint=True), tf.matrix_determinant(a)]
        ys += [tf.matrix_solve(a, b), tf.matrix_solve(a, b, adjoint=True)]
        ys += [
            tf.matrix_triangular_solve(a, b, lower, adjoint)
            for lower, adjoint in [(True, True), (False, False)]
        ]
        ys += [tf.matrix_triangular_solve(a, b[0])]
        return with_gradients(tf, ys, [a, b]), list(tf.linalg.slogdet(a)), list(tf.linalg.lu(a))

    assert_matches_tensorflow(
        build, random(2, 4, 4, dtype=dtype), random(2, 4, 3, dtype=dtype), ways=[way]
    )


@each_field
@pytest.mark.parametrize("shape", [(72, 72), (2, 83, 83)])
def test_large_triangular_systems(dtype, way, shape):
    def build(tf, a, b):
        a = a / 20 + tf.eye(shape[-1], dtype=dtype)
        return [tf.matrix_triangular_solve(a, b, lower, True) for lower in (True, False)]

    a, b = random(*shape, dtype=dtype), random(*shape[:-1], 25, dtype=dtype)
    assert_matches_tensorflow(build, a, b, ways=[way])


@each_field
def test_self_adjoint_matrices(dtype, way):
    def build(tf, a, b):
        factor, (values, vectors) = tf.cholesky(a), tf.self_adjoint_eig(a)
        ys = [
            factor,
            tf.cholesky_solve(factor, b),
            tf.real(tf.linalg.logdet(a)),
            tf.self_adjoint_eigvals(a),
        ]
        return with_gradients(tf, [*ys, values, tf.abs(vectors)], [a, b])

    a, b = positive_definite(2, 4, 4, dtype=dtype), random(2, 4, 1, dtype=dtype)
    assert_matches_tensorflow(build, a, b, ways=[way])


@pytest.mark.parametrize(("shape", "way"), [((2, 5, 3), "fed"), ((3, 5), "symbolic")])
def test_rectangular_matrices(shape, way):
    """The signs of singular vectors and of Q's columns are a matter of choice."""

    def build(tf, a, b):
        ys = [*map(tf.abs, tf.qr(a)), *map(tf.abs, tf.svd(a)), tf.svd(a, compute_uv=False)]
        ys += [tf.matrix_solve_ls(a, b), tf.matrix_solve_ls(a, b, 0.5), tf.linalg.pinv(a)]
        full = [tf.shape(x) for x in (*tf.qr(a, True), *tf.svd(a, True))]
        deficient = tf.concat([a[..., :1, :], a[..., :1, :], a[..., :1, :], a[..., 3:, :]], -2)
        rest = tf.matrix_solve_ls(a, b, fast=False), tf.linalg.matrix_rank(deficient)
        return with_gradients(tf, ys, [a]), full, rest

    assert_matches_tensorflow(build, random(*shape), random(*shape[:-1], 2), ways=[way])


@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_complex_gradients_match_differences(sess, shape):
    tf = graphc
    a = tf.placeholder(tf.complex128, shape)
    (_, u, v), (_, full_u, full_v) = tf.svd(a), tf.svd(a, full_matrices=True)
    ys = [*tf.qr(a), tf.matmul(u, v, adjoint_b=True), tf.abs(full_u), tf.abs(full_v)]
    losses = [loss(tf, y) for y in (*ys, *tf.linalg.slogdet(a[:3, :3]))]
    point, step = random(*shape, dtype=complex), random(*shape, dtype=complex, seed=1) * 1e-6
    rises = np.subtract(sess.run(losses, {a: point + step}), sess.run(losses, {a: point - step}))
    slopes = sess.run([tf.gradients(y, a)[0] for y in losses], {a: point})
    assert_allclose([2 * np.vdot(slope, step).real for slope in slopes], rises, rtol=1e-5)


def test_matrix_exponential():
    def build(tf, a):
        return with_gradients(tf, [tf.linalg.expm(a)], [a])

    assert_matches_tensorflow(build, random(2, 3, 3) * [[[0.1]], [[4]]], ways=["fed"], rtol=1e-9)


def test_second_derivatives():
    def build(tf, a):
        slopes = [tf.gradients(y, a)[0] for y in (tf.cholesky(a), tf.linalg.slogdet(a)[1])]
        return with_gradients(tf, slopes, [a])

    assert_matches_tensorflow(build, positive_definite(3, 3), ways=["fed"])


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty_matrices(shape):
    def build(tf, a):
        same = [
            tf.cholesky(a),
            tf.matrix_inverse(a),
            tf.matrix_triangular_solve(a, a),
            tf.linalg.lu(a).lu,
        ]
        return [*same, tf.qr(a).q, tf.svd(a)[1], tf.matrix_determinant(a)]

    (*same, determinant), _ = evaluate(graphc, "fed", build, np.zeros(shape))
    assert {x.shape for x in same} == {shape}
    assert determinant.tolist() == [1] * shape[0]


@pytest.mark.parametrize("name", ["cholesky", "inv", "lu", "solve", "triangular_solve"])
def test_singular_matrix_fails(sess, name):
    a = graphc.placeholder(graphc.float32, [2, 2])
    result = getattr(graphc.linalg, name)(*[a] * (1 + name.endswith("solve")), name="culprit")
    with pytest.raises(graphc.errors.InvalidArgumentError, match="culprit"):
        sess.run(result, {a: [[1, 0], [0, 0]]})


def test_wrong_shapes_are_refused():
    wide = np.ones((2, 3))
    for build in (graphc.cholesky, graphc.matrix_determinant, graphc.diag_part):
        with pytest.raises(ValueError, match="must have shape"):
            build(wide)
    with pytest.raises(ValueError, match="not all in"):
        graphc.linalg.diag_part(wide, k=3)
