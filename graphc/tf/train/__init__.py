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
        "train.saver": "Saver SaverDef export_meta_graph import_meta_graph",
        "train.checkpoint_state": """CheckpointState checkpoint_exists checkpoints_iterator
            generate_checkpoint_state_proto get_checkpoint_mtimes get_checkpoint_state
            latest_checkpoint remove_checkpoint update_checkpoint_state""",
        "train.checkpoint_readers": """NewCheckpointReader=CheckpointReader list_variables
            load_checkpoint load_variable""",
        "train.warm_starts": "VocabInfo init_from_checkpoint warm_start",
        "train.object_checkpoints": "Checkpoint CheckpointManager",
        "train.clusters": "ClusterDef ClusterSpec JobDef Server ServerDef replica_device_setter",
        "train.sync_replicas": "SyncReplicasOptimizer",
        "train.scaffold": "Scaffold",
        "train.session_manager": "SessionManager",
        "train.session_creators": "ChiefSessionCreator SessionCreator WorkerSessionCreator",
        "train.monitored_session": """MonitoredSession MonitoredTrainingSession
            SingularMonitoredSession""",
        "train.supervisor": "Supervisor basic_train_loop",
        "train.hooks.protocol": """SecondOrStepTimer SessionRunArgs SessionRunContext SessionRunHook
            SessionRunValues""",
        "train.hooks.steering": """FeedFnHook FinalOpsHook GlobalStepWaiterHook LoggingTensorHook
            NanLossDuringTrainingError NanTensorHook StopAtStepHook""",
        "train.hooks.recording": """CheckpointSaverHook CheckpointSaverListener ProfilerHook
            StepCounterHook
            SummarySaverHook""",
        "summary.writer": """SummaryWriter=FileWriter SummaryWriterCache=FileWriterCache
            summary_iterator""",
        "graph_io": "write_graph",
    },
)
