"""Bijectors, and the distributions made with them."""

import numpy as np

from tests.compat.distribution_cases import A, B, X, describe
from tests.recorded import initialize, sample


def both_ways(tf, bijector, x):
    x = tf.constant(x)
    y = tf.identity(bijector.forward(x))
    found = [y, bijector.inverse(y), tf.gradients(y * y, x)[0]]
    for rank in (1, 2):
        found += [bijector.forward_log_det_jacobian(x, rank) + tf.zeros([2][: 2 - rank])]
        found += [bijector.inverse_log_det_jacobian(y, rank) + tf.zeros([2][: 2 - rank])]
    return [*found, bijector.forward_event_shape_tensor([3])]


def case_bijectors(tf):
    b, lower = tf.contrib.distributions.bijectors, sample("lower", 3, 3) + np.eye(3, dtype="f")
    square = b.Inline(tf.square, tf.sqrt, lambda y: -tf.log(4 * y) / 2, forward_min_event_ndims=0)
    bijectors = [
        b.Softplus(B),
        b.Affine(B, 2.0),
        b.Affine(scale_diag=B, scale_tril=lower),
        b.Affine(B, scale_diag=B, scale_perturb_factor=X.T, scale_perturb_diag=B[:2]),
        b.Chain([b.Invert(b.Sigmoid()), b.SoftmaxCentered(), b.Permute([2, 0, 1]), b.Exp()]),
        b.Chain([b.Identity(), b.AffineScalar(1.0, -B)]),
    ]
    found = [both_ways(tf, each, X) for each in bijectors]
    with tf.Session() as session:
        return session.run([found, square.inverse_log_det_jacobian(X, 1)])


def case_flows(tf):
    d, b = tf.contrib.distributions, tf.contrib.distributions.bijectors
    coupling = b.RealNVP(1, b.real_nvp_default_template([4], activation=tf.tanh))
    masked = b.MaskedAutoregressiveFlow(b.masked_autoregressive_default_template([7, 6]))
    flow = d.TransformedDistribution(d.Normal(0.0, 1.0), b.Chain([masked, coupling]), None, [3])
    loss, drawn = tf.reduce_sum(flow.log_prob(X)), flow.sample(2, seed=3)
    variables = tf.trainable_variables()
    masks = [x.constraint(tf.ones_like(x)) for x in variables if x.constraint]
    with tf.Session() as session:
        initialize(tf, session)
        found = session.run([loss, drawn, flow.log_prob(drawn), tf.gradients(loss, variables[:2])])
        return (
            found,
            [x.name for x in variables],
            [x.astype(int).tolist() for x in session.run(masks)],
        )


def case_transformed(tf):
    d, b = tf.contrib.distributions, tf.contrib.distributions.bijectors
    simplex, tails = X / X.sum(-1, keepdims=True), "cdf log_cdf log_survival_function quantile"
    copies = d.TransformedDistribution(d.Normal(A[:, 0], 2.0), b.Affine(B, None, B), None, [3])
    vectors = d.MultivariateNormalDiag(sample("means", 2, 4, 3), B)
    mixture = d.MixtureSameFamily(d.Categorical(sample("weights", 2, 4)), vectors)
    return [
        describe(tf, d.TransformedDistribution(d.Normal(A, B), b.Exp()), None, X, tails, "", True),
        describe(tf, copies, None, X, "prob", "entropy", True),
        describe(tf, d.TransformedDistribution(d.Normal(0.0, 1.0), None, [3]), None, X, "", ""),
        describe(tf, d.RelaxedBernoulli(0.5, A), None, X, "cdf", ""),
        describe(tf, d.RelaxedOneHotCategorical(0.5, A), None, simplex, "", "", True),
        describe(tf, mixture, None, X, "", "mean variance"),
    ]


def case_a_squashed_sample_keeps_its_density(tf):
    d = tf.contrib.distributions
    squashed = d.TransformedDistribution(d.Normal(30.0, 1.0), d.bijectors.Sigmoid())
    found = tf.is_finite(squashed.bijector.inverse(squashed.sample(3, seed=1)))
    with tf.Session() as session:
        return session.run(found)


def case_functions(tf):
    d, x = tf.contrib.distributions, sample("values", 2, 3, 6)
    found = [d.fill_triangular(x[0]), d.fill_triangular(x[0, 0], upper=True)]
    found += [d.softplus_inverse(np.float32([1e-6, 1, 99]))]
    found += [d.matrix_diag_transform(x[0, :, :3], tf.exp), d.percentile(x, 50)]
    found += [d.percentile(x, 30.0, [0, -1], way, True) for way in ("lower", "higher", "nearest")]
    with tf.Session() as session:
        return session.run(found)


def case_derived(tf):
    d, usual = tf.contrib.distributions, "entropy mean variance"
    return [
        describe(tf, d.NormalWithSoftplusScale(A, -B), None, X, "", "stddev"),
        describe(tf, d.MultivariateNormalDiagWithSoftplusScale(A, -B), None, X, "", "stddev"),
        describe(tf, d.Chi2(B), None, X, "cdf", usual),
        describe(tf, d.HalfNormal(B), None, X - 0.5, "cdf", usual, True),
    ]
