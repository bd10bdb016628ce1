"""`tf.contrib.opt`."""

from graphc.tf.contrib.opt.adams import AdaMaxOptimizer, LazyAdamOptimizer, NadamOptimizer
from graphc.tf.contrib.opt.averaging import MovingAverageOptimizer
from graphc.tf.contrib.opt.external import ExternalOptimizerInterface, ScipyOptimizerInterface
from graphc.tf.contrib.opt.lars import LARSOptimizer
from graphc.tf.contrib.opt.weight_decay import (
    AdamWOptimizer,
    DecoupledWeightDecayExtension,
    MomentumWOptimizer,
    extend_with_decoupled_weight_decay,
)
