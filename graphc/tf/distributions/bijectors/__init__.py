"""`tf.contrib.distributions.bijectors`: invertible functions that know their Jacobians."""

from graphc.tf.distributions.bijectors.base import Bijector, Chain, Inline, Invert
from graphc.tf.distributions.bijectors.flows import (
    MaskedAutoregressiveFlow,
    RealNVP,
    masked_autoregressive_default_template,
    masked_dense,
    real_nvp_default_template,
)
from graphc.tf.distributions.bijectors.simple import (
    Affine,
    AffineScalar,
    Exp,
    Identity,
    Permute,
    Sigmoid,
    SoftmaxCentered,
    Softplus,
)
