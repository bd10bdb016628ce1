"""`tf.data.experimental`."""

from graphc.tf.data.dataset import AUTOTUNE
from graphc.tf.data.experimental.files import (
    CsvDataset,
    make_batched_features_dataset,
    make_csv_dataset,
)
from graphc.tf.data.experimental.transformations import *

INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = -1, -2
