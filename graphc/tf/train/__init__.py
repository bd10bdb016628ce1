"""`tf.train`: optimisers, learning rates, moving averages and the global step."""

from typing import Any

from graphc.tf.train.moving_averages import ExponentialMovingAverage
from graphc.tf.train.optimizer import Optimizer
from graphc.tf.train.optimizers import *
from graphc.tf.train.schedules import *
from graphc.tf.train.steps import *


def __getattr__(name: str) -> Any:
    if name == "write_graph":  # It loads protobuf, which training does not need.
        from graphc.tf.graph_io import write_graph

        return write_graph
    raise AttributeError(f"graphc does not provide tf.train.{name}")
