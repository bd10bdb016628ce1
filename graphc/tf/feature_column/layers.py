"""Feature columns as Keras layers."""

from __future__ import annotations

from typing import Any

from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.tf.feature_column import models
from graphc.tf.feature_column.base import checked_columns
from graphc.tf.keras.engine.layer import Layer
from graphc.tf.variables.partitioned import parts_of


class DenseFeatures(Layer):
    _takes_sequences = False

    def __init__(
        self, feature_columns: Any, trainable: bool = True, name: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable, name, **{"dtype": "float32", **kwargs})
        columns = checked_columns(feature_columns)
        models.check_dense(columns, self._takes_sequences)
        # Plain lists would be searched for weights, and list the tables a second time.
        vars(self).update(_feature_columns=columns, _tables=[])

    _feature_columns: list[Any]
    _tables: list[Any]

    def build(self, input_shape: Any) -> None:
        for column in self._feature_columns:
            with name_scope(column.scope):
                self._tables.append(table := column.make_table(self.add_weight))
            for part in [] if table is None else parts_of(table):
                if part.trainable and not any(part is x for x in self._trainable_weights):
                    self._trainable_weights.append(part)  # Another layer made this shared table.

    def call(self, inputs: Any, cols_to_output_tensors: Any = None) -> Any:
        columns = self._feature_columns
        if self._takes_sequences:
            return models.sequences_side_by_side(inputs, columns, self._tables)
        return models.side_by_side(inputs, columns, self._tables, cols_to_output_tensors)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"feature_columns": self._feature_columns}

    def compute_output_shape(self, input_shape: Any) -> Any:
        width = sum(column.width for column in self._feature_columns)
        return TensorShape([None, None, width] if self._takes_sequences else [None, width])


class SequenceFeatures(DenseFeatures):
    _takes_sequences = True
