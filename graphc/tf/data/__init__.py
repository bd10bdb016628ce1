"""`tf.data`."""

from graphc.tf.data.dataset import Dataset, DatasetSpec
from graphc.tf.data.iterators import (
    Iterator,
    get_output_classes,
    get_output_shapes,
    get_output_types,
    make_initializable_iterator,
    make_one_shot_iterator,
)
from graphc.tf.data.options import Options
from graphc.tf.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from graphc.tf.namespaces import lazy

__getattr__ = lazy(__name__, {})
