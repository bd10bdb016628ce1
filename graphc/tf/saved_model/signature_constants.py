"""The names that TensorFlow Serving expects of signatures, their methods and their tensors."""

from graphc.formats import saved_models as _saved_models

DEFAULT_SERVING_SIGNATURE_DEF_KEY = _saved_models.DEFAULT_SERVING_SIGNATURE_DEF_KEY

CLASSIFY_METHOD_NAME = "tensorflow/serving/classify"
PREDICT_METHOD_NAME = "tensorflow/serving/predict"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"

CLASSIFY_INPUTS = PREDICT_INPUTS = REGRESS_INPUTS = "inputs"
PREDICT_OUTPUTS = REGRESS_OUTPUTS = "outputs"
CLASSIFY_OUTPUT_CLASSES = "classes"
CLASSIFY_OUTPUT_SCORES = "scores"
