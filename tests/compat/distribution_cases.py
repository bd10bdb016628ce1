import numpy as np

from tests.recorded import sample

A, B = sample("a", 2, 3) * 3 + 2, sample("b", 3) + 1.6
X = sample("x", 2, 3) * 0.8 + 0.5


def describe(tf, d, other, x, of_x, statistics, samples=False):
    x = tf.placeholder_with_default(x, x.shape)
    found = {name: getattr(d, name)(x) for name in ["log_prob", *of_x.split()]}
    found.update({name: getattr(d, name)() for name in statistics.split()})
    drawn = d.sample([2, 1], seed=5)
    found["sample"] = drawn if samples else tf.shape(drawn)
    if other:
        found["kl"] = tf.distributions.kl_divergence(d, other)
    with tf.Session() as session:
        shapes = [each.as_list() for each in (d.batch_shape, d.event_shape, drawn.shape)]
        return shapes, drawn.dtype.name, session.run(found)


def case_located(tf):
    d, tails, usual = tf.contrib.distributions, "cdf log_survival_function", "entropy mean stddev"
    return [
        describe(tf, d.Normal(A, B), d.Normal(B, A), X, f"{tails} prob quantile", usual, True),
        describe(tf, d.Normal(0.0, 0.02), None, X - 0.6, "log_cdf", "mode", True),
        describe(tf, d.Laplace(A - 2, B), None, X, tails, usual, True),
        describe(tf, d.Logistic(A, B), None, X, tails, usual),
        describe(tf, d.StudentT(A, B, 2.0), None, X, "cdf", usual),
        describe(tf, d.Uniform(0.4, B), None, X, "cdf", usual, True),
    ]


def case_gammas(tf):
    d, usual = tf.distributions, "entropy mean variance mode"
    simplex = X / X.sum(-1, keepdims=True)
    return [
        describe(tf, d.Gamma(A, B), d.Gamma(B, A), X, "cdf", usual),
        describe(tf, d.Exponential(B), None, X, "cdf", "mean entropy", True),
        describe(tf, d.Beta(A, A[::-1]), d.Beta(B, A), X, "cdf", usual),
        describe(tf, d.Dirichlet(A), d.Dirichlet(B), simplex, "", "entropy mean variance"),
    ]


def case_discrete(tf):
    d, classes = tf.contrib.distributions, np.int32([2, 0])
    counts = np.float32([[1, 0, 3], [2, 2, 0]])
    return [
        describe(
            tf, d.Bernoulli(probs=X), d.Bernoulli(A), np.int32([1, 0, 1]), "", "entropy mode", True
        ),
        describe(tf, d.Categorical(A), d.Categorical(X), classes, "prob cdf", "entropy mode", True),
        describe(tf, d.Categorical(probs=[0.5, 0.0, 0.5]), None, classes, "", "mode"),
        describe(
            tf,
            d.OneHotCategorical(A),
            d.OneHotCategorical(X),
            np.eye(3, dtype=np.int32)[:2],
            "",
            "mode",
        ),
        describe(tf, d.Multinomial(4.0, A), None, counts, "", "mean variance"),
        describe(tf, d.Poisson(A), None, counts, "cdf", "mean mode"),
    ]


def case_vectors(tf):
    d, usual = tf.contrib.distributions, "entropy mean stddev"
    diagonal, square = (
        d.MultivariateNormalDiag(A, B),
        sample("m", 3, 3) + np.eye(3, dtype=np.float32),
    )
    full = d.MultivariateNormalFullCovariance(B, square @ square.T)
    mixture = d.Mixture(d.Categorical(A.T), [d.Normal(B, 1.0), d.Normal(0.0, B)])
    return [
        describe(tf, diagonal, d.MultivariateNormalDiag(B, None, 2.0), X, "", usual, True),
        describe(tf, d.MultivariateNormalTriL(A, square), full, X, "", f"{usual} covariance"),
        describe(
            tf, d.Independent(d.Normal(A, B), 1), d.Independent(d.Normal(B, A), 1), X, "", usual
        ),
        describe(tf, mixture, None, X, "", "mean variance"),
    ]


def case_linear_operators(tf):
    matrix, rhs = sample("m", 3, 3) + np.eye(3, dtype=np.float32), sample("rhs", 3, 2)
    operators = [
        tf.linalg.LinearOperatorFullMatrix(matrix),
        tf.linalg.LinearOperatorLowerTriangular(matrix),
        tf.linalg.LinearOperatorDiag(B),
    ]
    with tf.Session() as session:
        return session.run(
            [
                [
                    x.to_dense(),
                    x.matmul(rhs, True),
                    x.solve(rhs, True),
                    x.matvec(B),
                    x.determinant(),
                    x.trace(),
                ]
                for x in operators
            ]
        )
