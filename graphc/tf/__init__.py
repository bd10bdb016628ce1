"""The TensorFlow 1 API. These modules only build graphs; `graphc` re-exports them."""

from graphc.models import READERS

READERS["Keras"] = f"{__name__}.keras.saving.model_file"
