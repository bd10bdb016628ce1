"""TensorFlow's private modules that programs import, and where graphc keeps their names.

Each value lists namespaces to search in order, and single names as `name=path`. `tf` is graphc.
"""

_CELLS = """tf.nn.rnn_cell tf.contrib.rnn _concat=tf.private.layers.concat_shapes
    _Linear=tf.private.layers.Linear"""
_DATASETS = "tf.contrib.learn.datasets"
_KERAS = """activations applications backend callbacks constraints datasets initializers layers
    losses metrics models optimizers preprocessing regularizers utils wrappers"""
_LONG_CONVOLUTIONS = [
    f"{name.replace('Conv', 'Convolution')}=tf.layers.{name}"
    for name in [
        "Conv1D",
        "Conv2D",
        "Conv3D",
        "Conv2DTranspose",
        "Conv3DTranspose",
        "SeparableConv2D",
    ]
]
_PREPROCESSING = "tf.contrib.learn.preprocessing"
_SAVED_MODEL = "builder loader main_op signature_def_utils utils"
_SAVED_MODEL_NAMES = "constants signature_constants tag_constants"
_FRAMEWORK, _UTILITIES = "tf.private.framework", "tf.private.utilities"
_META_GRAPHS = "graphc.models.meta_graphs"
_SESSIONS = "tf.train tf.summary"


def _under(package: str, modules: dict[str, str]) -> dict[str, str]:
    return {f"{package}.{x}": sources for names, sources in modules.items() for x in names.split()}


def _protos(package: str, names: str) -> dict[str, str]:
    return {f"core.{package}.{x}_pb2": f"tensorboard.compat.proto.{x}_pb2" for x in names.split()}


# Modules that can be imported from, though in their package the name is a function's.
SHADOWED = {"contrib.framework.python.ops.arg_scope": "tf.contrib.framework"}

PATHS = {
    **_protos(
        "framework",
        "attr_value function graph node_def op_def step_stats summary tensor tensor_shape types "
        "variable versions",
    ),
    **_protos("protobuf", "cluster config meta_graph rewriter_config saver"),
    **_protos("util", "event"),
    **_under("core.example", {"example_pb2 feature_pb2": "tf.train"}),
    "python": "tf",
    # Programs import the debugger and never turn it on, so only its contents are missing.
    "python.debug": "",
    "python.eager.backprop": "GradientTape=tf.GradientTape",
    "python.eager.context": "executing_eagerly=tf.executing_eagerly",
    "python.tf2": f"enabled={_FRAMEWORK}.is_off",
    **_under(
        "python.client",
        {"session": "tf", "device_lib": "tf.test.devices", "timeline": "tf.timeline"},
    ),
    **_under(
        "python.data",
        {"ops.dataset_ops ops.iterator_ops ops.readers": "tf.data", "util.nest": "tf.nest"},
    ),
    **_under(
        "python.framework",
        {
            "device device_spec": "tf DeviceSpecV1=tf.DeviceSpec",
            "constant_op dtypes importer random_seed sparse_tensor versions": "tf",
            "errors errors_impl": "tf.errors",
            "function": "tf.defun",
            "graph_io": "tf.io",
            "graph_util graph_util_impl": "tf.graph_util",
            "meta_graph": "tf.train",
            "ops": f"tf {_FRAMEWORK} internal_convert_to_tensor=tf.convert_to_tensor "
            f"strip_name_scope={_META_GRAPHS}.unscoped prepend_name_scope={_META_GRAPHS}.scoped",
            "tensor_spec": "tf",
            "smart_cond": "tf.control",
            "tensor_shape": f"{_FRAMEWORK} tf",
            "tensor_util": "tf constant_value=tf.get_static_value MakeNdarray=tf.make_ndarray",
            "test_util": "tf.test TensorFlowTestCase=tf.test.TestCase",
        },
    ),
    **_under(
        "python",
        {
            "estimator.estimator estimator.model_fn estimator.run_config estimator.training": "tf.estimator",
            "estimator.util": "fn_args=tf.estimator.specs.parameters_of",
            "estimator.export.export estimator.export.export_output": "tf.estimator.export",
            "estimator.inputs.numpy_io estimator.inputs.pandas_io": "tf.estimator.inputs",
            "feature_column.feature_column feature_column.feature_column_lib "
            "feature_column.feature_column_v2": "tf.feature_column",
        },
    ),
    "python.keras": "tf.keras",
    **_under(
        "python.keras",
        {
            "engine.base_layer engine.input_spec layers.advanced_activations layers.convolutional "
            "layers.core layers.embeddings layers.merge layers.normalization layers.pooling "
            "layers.recurrent layers.wrappers": "tf.keras.layers",
            "engine engine.input_layer engine.sequential engine.training": "tf.keras.layers",
            "engine.network": "Network=tf.keras.Model",
            "optimizer_v2.adam optimizer_v2.gradient_descent optimizer_v2.optimizer_v2 "
            "optimizer_v2.rmsprop": "tf.keras.optimizers",
            "optimizer_v2.learning_rate_schedule": "tf.keras.optimizers.schedules",
            "utils.data_utils utils.generic_utils utils.layer_utils utils.np_utils "
            "utils.vis_utils": "tf.keras.utils",
            **{x: f"tf.keras.{x}" for x in _KERAS.split()},
            "backend": "tf.keras.backend get_graph=tf.get_default_graph",
            "utils.tf_utils": _FRAMEWORK,
        },
    ),
    **_under(
        "python.layers",
        {
            "base core layers normalization pooling": "tf.layers",
            "convolutional": " ".join(["tf.layers", *_LONG_CONVOLUTIONS]),
            "utils": "smart_cond=tf.control.smart_cond constant_value=tf.control.smart_constant_value "
            "conv_output_length=tf.private.layers.conv_output_length",
        },
    ),
    **_under(
        "python.lib.io", {"file_io": "tf.gfile.file_io", "python_io tf_record": "tf.python_io"}
    ),
    **_under(
        "python.ops",
        {
            "array_ops gen_array_ops": "tf.arrays tf shape_internal=tf.private.framework.shape_internal",
            "gen_audio_ops": "tf.audio",
            "bitwise_ops": "tf.bitwise",
            "confusion_matrix": "tf tf.metrics.totals",
            "gen_data_flow_ops gen_io_ops gen_logging_ops "
            "gen_state_ops manip_ops": "tf tf.generated",
            "gradient_checker": "tf.test",
            "parallel_for parallel_for.gradients": "tf.jacobians",
            "spectral_ops": "tf.signal",
            "check_ops logging_ops numerics": "tf.debugging tf",
            "clip_ops custom_gradient functional_ops gradients gradients_impl histogram_ops "
            "map_fn parsing_ops partitioned_variables script_ops sort_ops standard_ops state_ops "
            "string_ops template tensor_array_ops": "tf",
            "data_flow_ops": "tf tf.contrib.staging",
            "io_ops": "tf tf.generated",
            "control_flow_util": f"GraphOrParentsInXlaContext={_FRAMEWORK}.is_off",
            "control_flow_ops": "tf.control tf",
            "candidate_sampling_ops ctc_ops embedding_ops nn nn_impl nn_ops": "tf.nn",
            "rnn": "tf.nn rnn_cell_impl=tf.nn.rnn_cell",
            "distributions.distribution distributions.bernoulli distributions.categorical "
            "distributions.kullback_leibler distributions.normal": "tf.distributions",
            "gen_image_ops image_ops image_ops_impl": "tf.image",
            "gen_math_ops math_ops special_math_ops": "tf.math tf",
            "gen_nn_ops": "tf.nn tf.generated",
            "gen_random_ops random_ops": "tf tf.random",
            "init_ops": f"tf {_FRAMEWORK}",
            "linalg_ops": "tf tf.linalg",
            "lookup_ops": "tf.lookup HashTable=tf.lookup.StaticHashTable",
            "losses.losses losses.losses_impl": "tf.losses",
            "metrics metrics_impl": "tf.metrics tf.private.metrics _safe_scalar_div=tf.div_no_nan",
            "resource_variable_ops": "ResourceVariable=tf.Variable",
            "resources": _FRAMEWORK,
            "rnn_cell rnn_cell_impl": _CELLS,
            "sparse_ops": "tf tf.sparse",
            "variable_scope": "tf variable=tf.Variable "
            "_pure_variable_scope=tf.private.layers.pure_variable_scope "
            f"resource_variables_enabled={_FRAMEWORK}.is_off",
            "variables": "tf RefVariable=tf.Variable VariableV1=tf.Variable "
            "tf.variables.partitioned",
            "weights_broadcast_ops": "tf.weighting",
        },
    ),
    **_under(
        "python.platform",
        {
            "app": "tf.app",
            "flags": "tf.flags",
            "gfile": "tf.gfile",
            "googletest test": "tf.test",
            "resource_loader": "tf.resource_loader",
            "tf_logging": "tf.logging",
        },
    ),
    "python.saved_model": "tf.saved_model",
    **_under(
        "python.saved_model",
        {
            **{f"{x} {x}_impl": f"tf.saved_model.{x}" for x in _SAVED_MODEL.split()},
            **{x: f"tf.saved_model.{x}" for x in _SAVED_MODEL_NAMES.split()},
            "saved_model simple_save": "tf.saved_model",
        },
    ),
    "core.protobuf.saved_model_pb2": "graphc.formats.saved_models",
    "python.pywrap_tensorflow": "tf.pywrap_tensorflow",
    **_under(
        "python.summary",
        {"summary writer.writer writer.writer_cache": "tf.summary", "summary_iterator": "tf.train"},
    ),
    **_under(
        "python.training",
        {
            "adadelta adagrad adam basic_session_run_hooks checkpoint_management checkpoint_utils "
            "coordinator ftrl gradient_descent input learning_rate_decay momentum "
            "optimizer queue_runner queue_runner_impl rmsprop saver session_manager "
            "session_run_hook summary_io supervisor training training_util": _SESSIONS,
            "device_setter server_lib sync_replicas_optimizer": "tf.train",
            "evaluation": " ".join(
                f"_{x}=tf.contrib.training.{x}"
                for x in ("StopAfterNEvalsHook", "evaluate_once", "get_or_create_eval_step")
            ),
            "monitored_session": "tf.train _HookedSession=tf.train.hooked_session.HookedSession",
            "moving_averages": "tf.train.moving_averages",
            "training_ops": "tf.generated",
            "slot_creator": "tf.train.slots",
        },
    ),
    **_under(
        "python.util",
        {
            "compat": "tf.compat",
            "tf_export": "tf_export=tf.private.utilities.deprecated",
            "all_util tf_decorator": _UTILITIES,
            "deprecation": f"{_UTILITIES} deprecated_argument_lookup=tf.arrays.arguments.renamed",
            "function_utils": "fn_args=tf.estimator.specs.parameters_of",
            "tf_contextlib": "contextlib",
            "tf_inspect": f"{_UTILITIES} inspect",
            "nest": "tf.contrib.framework.nest tf.nest",
        },
    ),
    **_under(
        "contrib",
        {
            "crf.python.ops.crf": "tf.contrib.crf",
            "cudnn_rnn.python.layers.cudnn_rnn": "tf.contrib.cudnn_rnn",
            "data.python.ops.batching data.python.ops.grouping "
            "data.python.ops.interleave_ops": "tf.contrib.data",
            "eager.python.tfe": "tf.contrib.eager",
            "losses.python.losses.loss_ops": "tf.contrib.losses",
            "metrics.python.ops.metric_ops": "tf.contrib.metrics",
            "rnn.python.ops.gru_ops rnn.python.ops.lstm_ops": "tf.contrib.rnn",
            "framework.python.ops.audio_ops": "tf.audio",
            "framework.python.ops framework.python.ops.variables "
            "framework.python.framework.checkpoint_utils": "tf.contrib.framework",
            "layers.python.layers layers.python.layers.initializers layers.python.layers.layers "
            "layers.python.layers.embedding_ops layers.python.layers.normalization "
            "layers.python.layers.optimizers layers.python.layers.regularizers": "tf.contrib.layers",
            "layers.python.layers.utils": "tf.contrib.layers.utils tf.contrib.layers tf.control",
            "keras keras.api.keras": "tf.contrib.keras",
            "keras.python.keras": "tf.keras",
            "layers.python.layers.feature_column "
            "layers.python.layers.feature_column_ops": "tf.contrib.layers",
            "learn.python.learn learn.python.learn.estimators.estimator learn.python.learn.experiment "
            "learn.python.learn.estimators.model_fn learn.python.learn.estimators.prediction_key "
            "learn.python.learn.estimators.run_config learn.python.learn.metric_spec "
            "learn.python learn.python.learn.estimators": "tf.contrib.learn",
            "learn.python.learn.learn_io": "tf.contrib.learn.io",
            "learn.python.learn.preprocessing.categorical_vocabulary "
            "learn.python.learn.preprocessing.text": _PREPROCESSING,
            "legacy_seq2seq.python.ops.seq2seq": "tf.contrib.legacy_seq2seq",
            "opt.python.training.external_optimizer": "tf.contrib.opt",
            "rnn.python.ops.core_rnn rnn.python.ops.core_rnn_cell rnn.python.ops.core_rnn_cell_impl "
            "rnn.python.ops.rnn rnn.python.ops.rnn_cell": _CELLS,
            "seq2seq.python.ops.attention_wrapper seq2seq.python.ops.basic_decoder "
            "seq2seq.python.ops.beam_search_decoder seq2seq.python.ops.decoder "
            "seq2seq.python.ops.helper seq2seq.python.ops.loss": "tf.contrib.seq2seq "
            "_transpose_batch_time=tf.contrib.rnn.transpose_batch_time",
            "slim.python.slim slim.python.slim.data": "tf.contrib.slim",
            "slim.python.slim.data.data_decoder": "tf.contrib.slim.data_decoder",
            "slim.python.slim.learning": "tf.contrib.slim.learning",
            "training.python.training.evaluation training.python.training.hparam "
            "training.python.training.training": "tf.contrib.training",
        },
    ),
    **_under(
        "examples.tutorials.mnist",
        {"input_data": f"{_DATASETS}.mnist", "mnist": f"{_DATASETS}.mnist_model"},
    ),
    **_under(
        "models.rnn", {"rnn": "tf.nn", "rnn_cell": _CELLS, "seq2seq": "tf.contrib.legacy_seq2seq"}
    ),
}
