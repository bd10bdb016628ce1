"""`tf.feature_column`: how raw features become a model's inputs."""

from graphc.tf.feature_column.makers import *
from graphc.tf.feature_column.models import input_layer, linear_model, make_parse_example_spec
