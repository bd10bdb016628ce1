"""`tf.ragged`: tensors whose rows differ in length, held as flat values and row boundaries."""

from graphc.tf.ragged.functions import boolean_mask, map_flat_values, range, stack
from graphc.tf.ragged.making import constant, constant_value, placeholder
from graphc.tf.ragged.rows import row_splits_to_segment_ids, segment_ids_to_row_splits
from graphc.tf.ragged.tensor import RaggedTensor, RaggedTensorValue
