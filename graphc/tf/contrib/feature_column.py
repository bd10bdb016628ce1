"""`tf.contrib.feature_column`: the columns for sequences."""

from graphc.tf.namespaces import lazy

_KINDS = "hash_bucket", "identity", "vocabulary_file", "vocabulary_list"
__getattr__ = lazy(
    __name__,
    {
        "feature_column": " ".join(
            ["sequence_numeric_column", *(f"sequence_categorical_column_with_{x}" for x in _KINDS)]
        ),
        "feature_column.models": "sequence_input_layer",
    },
)
