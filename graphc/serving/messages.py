"""TensorFlow Serving's protocol buffers, with the fields that this server reads or writes."""

from types import SimpleNamespace

from google.protobuf.any_pb2 import Any
from google.protobuf.wrappers_pb2 import BoolValue, Int64Value, StringValue

from graphc.formats.protos import TensorProto
from graphc.formats.saved_models import SignatureDef
from graphc.formats.schemas import define
from graphc.graph import errors

_Table = dict[str, str | dict[str, int]]
# The names of the status codes, by number.
CODES = {number: name for name, number in vars(errors).items() if name.isupper() and name[0] != "_"}

_PREDICTION = {
    "ModelSpec": """string name = 1; Int64Value version = 2 in version_choice;
        string version_label = 4 in version_choice; string signature_name = 3""",
    "PredictRequest": """ModelSpec model_spec = 1; map<string,TensorProto> inputs = 2;
        repeated string output_filter = 3""",
    "PredictResponse": "map<string,TensorProto> outputs = 1; ModelSpec model_spec = 2",
    # A model takes its examples serialised, so they are never parsed here.
    "ExampleList": "repeated bytes examples = 1; bytes context = 2",
    "ExampleInput": """ExampleList example_list = 1 in kind;
        ExampleList example_list_with_context = 2 in kind""",
    # Requests to classify and to regress have the same fields.
    "ExamplesRequest": "ModelSpec model_spec = 1; ExampleInput input = 2",
    "ScoredClass": "string label = 1; float score = 2",
    "Classifications": "repeated ScoredClass classes = 1",
    "ClassificationResult": "repeated Classifications classifications = 1",
    "ClassificationResponse": "ClassificationResult result = 1; ModelSpec model_spec = 2",
    "Regression": "float value = 1",
    "RegressionResult": "repeated Regression regressions = 1",
    "RegressionResponse": "RegressionResult result = 1; ModelSpec model_spec = 2",
    "InferenceTask": "ModelSpec model_spec = 1; string method_name = 2",
    "InferenceResult": """ModelSpec model_spec = 1;
        ClassificationResult classification_result = 2 in result;
        RegressionResult regression_result = 3 in result""",
    "MultiInferenceRequest": "repeated InferenceTask tasks = 1; ExampleInput input = 2",
    "MultiInferenceResponse": "repeated InferenceResult results = 1",
    "SignatureDefMap": "map<string,SignatureDef> signature_def = 1",
    "GetModelMetadataRequest": "ModelSpec model_spec = 1; repeated string metadata_field = 2",
    "GetModelMetadataResponse": "ModelSpec model_spec = 1; map<string,Any> metadata = 2",
}
_WARM_UP = {
    "ExamplesLog": "ExamplesRequest request = 1",
    "PredictLog": "PredictRequest request = 1",
    "MultiInferenceLog": "MultiInferenceRequest request = 1",
    "PredictionLog": """ExamplesLog classify_log = 2 in log_type;
        ExamplesLog regress_log = 3 in log_type; PredictLog predict_log = 6 in log_type;
        MultiInferenceLog multi_inference_log = 4 in log_type""",
}
_MANAGEMENT: _Table = {
    "ServingStatus": "ServingStatus.Code error_code = 1; string error_message = 2",
    "ServingStatus.Code": {name: number for number, name in CODES.items()},
    "ModelVersionStatus": """int64 version = 1; ModelVersionStatus.State state = 2;
        ServingStatus status = 3""",
    "ModelVersionStatus.State": {
        "UNKNOWN": 0,
        "START": 10,
        "LOADING": 20,
        "AVAILABLE": 30,
        "UNLOADING": 40,
        "END": 50,
    },
    "GetModelStatusRequest": "ModelSpec model_spec = 1",
    "GetModelStatusResponse": "repeated ModelVersionStatus model_version_status = 1",
    "ReloadConfigRequest": "ModelServerConfig config = 1",
    "ReloadConfigResponse": "ServingStatus status = 1",
}
_CONFIGURATION: _Table = {
    "VersionPolicy": """VersionPolicy.Latest latest = 100 in policy_choice;
        VersionPolicy.All all = 101 in policy_choice;
        VersionPolicy.Specific specific = 102 in policy_choice""",
    "VersionPolicy.Latest": "uint32 num_versions = 1",
    "VersionPolicy.All": "",
    "VersionPolicy.Specific": "repeated int64 versions = 1",
    "ModelConfig": """string name = 1; string base_path = 2; ModelConfig.Type model_type = 3;
        string model_platform = 4; VersionPolicy model_version_policy = 7;
        map<string,int64> version_labels = 8""",
    "ModelConfig.Type": {"MODEL_TYPE_UNSPECIFIED": 0, "TENSORFLOW": 1},
    "ModelConfigList": "repeated ModelConfig config = 1",
    "ModelServerConfig": "ModelConfigList model_config_list = 1",
    "PrometheusConfig": "bool enable = 1; string path = 2",
    "MonitoringConfig": "PrometheusConfig prometheus_config = 1",
    "BatchingParameters": """Int64Value max_batch_size = 1; Int64Value batch_timeout_micros = 2;
        Int64Value max_enqueued_batches = 3; Int64Value num_batch_threads = 4;
        StringValue thread_pool_name = 5;
        repeated int64 allowed_batch_sizes = 6; bool pad_variable_length_inputs = 7;
        BoolValue enable_large_batch_splitting = 8; Int64Value max_execution_batch_size = 9""",
}

messages = SimpleNamespace(
    **define(
        "serving",
        {**_PREDICTION, **_WARM_UP, **_MANAGEMENT, **_CONFIGURATION},
        using=[Any, BoolValue, Int64Value, StringValue, SignatureDef, TensorProto],
    )
)
