"""`tensorflow.examples.tutorials.mnist.mnist`: the tutorials' network of two hidden layers."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import name_scope
from graphc.graph.variable import Variable
from graphc.tf import arrays, losses, math, nn, random, summary, train

NUM_CLASSES = 10
IMAGE_SIZE = 28
IMAGE_PIXELS = IMAGE_SIZE**2


def inference(images: Any, hidden1_units: int, hidden2_units: int) -> Any:
    x, size = images, IMAGE_PIXELS
    hidden = {"hidden1": hidden1_units, "hidden2": hidden2_units}
    for name, units in {**hidden, "softmax_linear": NUM_CLASSES}.items():
        with name_scope(name):
            weights = Variable(
                random.truncated_normal([size, units], stddev=size**-0.5), name="weights"
            )
            x = math.matmul(x, weights) + Variable(arrays.zeros([units]), name="biases")
            x, size = nn.relu(x) if name in hidden else x, units
    return x


def loss(logits: Any, labels: Any) -> Any:
    return losses.sparse_softmax_cross_entropy(math.cast(labels, dtypes.int64), logits)


def training(loss: Any, learning_rate: Any) -> Any:
    summary.scalar("loss", loss)
    step = Variable(0, trainable=False, name="global_step")
    return train.GradientDescentOptimizer(learning_rate).minimize(loss, step)


def evaluation(logits: Any, labels: Any) -> Any:
    """How many of the predictions are right."""
    return math.reduce_sum(math.cast(nn.in_top_k(logits, labels, 1), dtypes.int32))
