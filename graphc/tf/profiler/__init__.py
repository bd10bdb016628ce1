"""`tf.profiler`: counts of parameters and of arithmetic. `graphc profile` measures time."""

from graphc.tf.profiler.options import ProfileOptionBuilder
from graphc.tf.profiler.views import GraphNodeProto, MultiGraphNodeProto, profile
