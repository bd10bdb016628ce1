"""The usual tags of a SavedModel's meta graphs."""

from graphc.formats import saved_models as _saved_models

SERVING = _saved_models.SERVING
TRAINING = "train"
EVAL = "eval"
GPU = "gpu"
TPU = "tpu"
