"""`tf.distributions`."""

from graphc.tf.distributions.base import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    ReparameterizationType,
    kl_divergence,
)
from graphc.tf.distributions.discrete import Bernoulli, Categorical, Multinomial
from graphc.tf.distributions.gammas import Beta, Dirichlet, Exponential, Gamma
from graphc.tf.distributions.located import Laplace, Normal, StudentT, Uniform
