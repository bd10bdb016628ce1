"""`tf.train`: optimisers, learning rates, moving averages and the global step."""

from graphc.tf.namespaces import lazy
from graphc.tf.train.moving_averages import ExponentialMovingAverage
from graphc.tf.train.optimizer import Optimizer
from graphc.tf.train.optimizers import *
from graphc.tf.train.schedules import *
from graphc.tf.train.steps import *

__getattr__ = lazy(
    __name__,
    {
        "graph_io": "write_graph",
    },
)
