"""Random tensors."""

from graphc.tf.random.candidates import *
from graphc.tf.random.distributions import (
    categorical,
    gamma,
    multinomial,
    normal,
    poisson,
    shuffle,
    stateless_categorical,
    stateless_multinomial,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform,
)
from graphc.tf.random.seeds import get_seed, set_random_seed
