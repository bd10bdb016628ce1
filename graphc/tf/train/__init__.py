"""`tf.train`: optimisers, learning rates, moving averages and the global step."""

from graphc.tf.namespaces import lazy
from graphc.tf.train.moving_averages import ExponentialMovingAverage
from graphc.tf.train.optimizer import Optimizer
from graphc.tf.train.optimizers import *
from graphc.tf.train.schedules import *
from graphc.tf.train.steps import *

__getattr__ = lazy(
    __name__,
    {
        "train.coordinator": "Coordinator LooperThread",
        "train.examples": """BytesList Example Feature FeatureList FeatureLists Features FloatList
            Int64List SequenceExample""",
        "train.queue_runner": "QueueRunner add_queue_runner start_queue_runners",
        "train.producers": """input_producer limit_epochs match_filenames_once range_input_producer
            slice_input_producer string_input_producer""",
        "train.batching": """batch batch_join maybe_batch maybe_batch_join maybe_shuffle_batch
            maybe_shuffle_batch_join shuffle_batch shuffle_batch_join""",
        "graph_io": "write_graph",
    },
)
