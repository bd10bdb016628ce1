"""`tf.contrib.distributions`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "distributions": "Bernoulli Beta Categorical Dirichlet Distribution Exponential "
        "FULLY_REPARAMETERIZED Gamma Laplace Multinomial NOT_REPARAMETERIZED Normal RegisterKL "
        "ReparameterizationType StudentT Uniform kl=kl_divergence kl_divergence",
        "distributions.derived": "Chi2 HalfNormal MultivariateNormalDiagWithSoftplusScale "
        "NormalWithSoftplusScale",
        "distributions.discrete": "OneHotCategorical Poisson",
        "distributions.functions": "fill_triangular matrix_diag_transform percentile softplus_inverse",
        "distributions.transformed": "bijectors ExpRelaxedOneHotCategorical RelaxedBernoulli "
        "RelaxedOneHotCategorical TransformedDistribution",
        "distributions.located": "Logistic",
        "distributions.vectors": "Independent Mixture MixtureSameFamily MultivariateNormalDiag "
        "MultivariateNormalFullCovariance MultivariateNormalTriL",
    },
)
