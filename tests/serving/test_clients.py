"""TensorFlow Serving's own gRPC client, and curl, on SavedModels that TensorFlow wrote."""

import json
import shutil
import subprocess

import grpc
import numpy as np
import pytest
import tensorflow
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

import graphc as tf
from graphc.formats.records import frame
from graphc.graph.variant import Variant
from graphc.serving.messages import messages
from tests.oracle import SHARED
from tests.serving.servers import save, scaling, serving

MODELS = SHARED / "data" / "saved_models"
HALVES = ["tf1_half_plus_two", "tf2_half_plus_two"]


@pytest.fixture(scope="module")
def client():
    if not MODELS.is_dir():
        pytest.skip("the shared models are missing")
    models = [{"name": x.name, "base_path": str(x)} for x in MODELS.iterdir()]
    with serving(messages.ModelServerConfig(model_config_list={"config": models})) as client:
        yield client


def stub(client):
    return prediction_service_pb2_grpc.PredictionServiceStub(client.channel)


def request_for(model, signature="", **inputs):
    request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    for key, value in inputs.items():
        request.inputs[key].CopyFrom(tensorflow.make_tensor_proto(value))
    return request


def predict(client, *arguments, **inputs):
    outputs = stub(client).Predict(request_for(*arguments, **inputs)).outputs
    return {key: tensorflow.make_ndarray(x).tolist() for key, x in outputs.items()}


def examples(*values):
    listed = [{"features": {"feature": {"x": {"float_list": {"value": [x]}}}}} for x in values]
    return {"example_list": {"examples": listed}}


@pytest.mark.parametrize("model", HALVES)
def test_curl(client, model):
    def curl(api, body):
        url = f"http://127.0.0.1:{client.port}/v1/models/{model}:{api}"
        command = ["curl", "-s", "--noproxy", "*", "-d", json.dumps(body), "-X", "POST", url]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    if not shutil.which("curl"):
        pytest.skip("curl is missing")
    # Neither model declares this shape.
    assert curl("predict", {"instances": [1.0, 2.0, 5.0]}) == {"predictions": [2.5, 3.0, 4.5]}
    request = {"signature_name": "regress_x_to_y", "examples": [{"x": 1.0}, {"x": 2.0}]}
    assert curl("regress", request) == {"results": [2.5, 3.0]}
    request["signature_name"] = "classify_x_to_y"
    assert curl("classify", request) == {"results": [[["", 2.5]], [["", 3.0]]]}


@pytest.mark.parametrize("model", HALVES)
def test_the_prediction_service(client, model):
    response = stub(client).Predict(request_for(model, x=[2.0, 4.0]))
    assert list(response.outputs["y"].float_val) == [3, 4]
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == (model, 1, "serving_default")

    regress, classify = (
        {"name": model, "signature_name": f"{x}_x_to_y"} for x in ("regress", "classify")
    )
    request = regression_pb2.RegressionRequest(model_spec=regress, input=examples(2, 4))
    regressed = stub(client).Regress(request).result
    assert [x.value for x in regressed.regressions] == [3, 4]
    request = classification_pb2.ClassificationRequest(model_spec=classify, input=examples(2, 4))
    classified = stub(client).Classify(request).result
    assert [x.classes[0].score for x in classified.classifications] == [3, 4]

    tasks = [
        {"model_spec": regress, "method_name": "tensorflow/serving/regress"},
        {"model_spec": classify, "method_name": "tensorflow/serving/classify"},
    ]
    request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=examples(2, 4))
    first, second = stub(client).MultiInference(request).results
    assert (first.regression_result, second.classification_result) == (regressed, classified)


def test_metadata_status_and_health(client):
    spec = {"name": HALVES[0]}
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=spec, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub(client).GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    assert signatures.signature_def["serving_default"].inputs["x"].name == "x:0"
    models = model_service_pb2_grpc.ModelServiceStub(client.channel)
    response = models.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec=spec))
    assert [(x.version, x.state) for x in response.model_version_status] == [
        (1, get_model_status_pb2.ModelVersionStatus.AVAILABLE)
    ]
    health = health_pb2_grpc.HealthStub(client.channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING


def test_warming_leaves_state_alone_and_requests_change_it(client):
    def counter(signature, **inputs):
        return predict(client, "tf1_counter", signature, **inputs)["output"]

    assert [counter("get_counter"), counter("incr_counter"), counter("get_counter")] == [0, 1, 1]
    assert counter("incr_counter_by", delta=3.0) == 4
    calls = [
        stub(client).Predict.future(request_for("tf1_counter", "incr_counter")) for _ in range(20)
    ]
    assert sorted(x.result().outputs["output"].float_val[0] for x in calls) == [*range(5, 25)]
    assert [counter("reset_counter"), counter("get_counter")] == [0, 0]


def test_signatures_give_what_tensorflow_does(client):
    audio = np.random.default_rng(0).uniform(-1, 1, (2, 43844, 1)).astype(np.float32)
    runs = {
        "tf2_basic_pitch": [("serving_default", {"input_2": audio})],
        "tf1_regression": [("serving_default", {"X": [1.0, 2.0]})],
        "tf2_multiple_signatures": [("serving_default", {"x": 3.0}), ("timestwo", {"x": 3.0})],
        "tf2_regression_training": [("train", {"x": [1.0, 2.0], "y": [3.0, 5.0]}), ("w", {})] * 2,
    }
    for model, calls in runs.items():
        with tensorflow.compat.v1.Session(graph=tensorflow.Graph()) as session:
            meta = tensorflow.compat.v1.saved_model.load(session, ["serve"], str(MODELS / model))
            for name, inputs in calls:
                signature = meta.signature_def[name]
                wanted = session.run(
                    {key: x.name for key, x in signature.outputs.items()},
                    {signature.inputs[key].name: x for key, x in inputs.items()},
                )
                got = predict(client, model, name, **inputs)
                assert got.keys() == wanted.keys()
                for key, value in got.items():
                    np.testing.assert_allclose(value, wanted[key], 1e-5, 1e-4)


def huge():
    request = request_for(HALVES[0], x=1.0)
    request.inputs["x"].tensor_shape.dim.add(size=2**32)
    return request


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (request_for("other", x=1.0), "NOT_FOUND"),
        (request_for("", x=1.0), "INVALID_ARGUMENT"),
        (request_for(HALVES[0], "other", x=1.0), "FAILED_PRECONDITION"),
        (request_for(HALVES[0], x=1), "INVALID_ARGUMENT"),
        (request_for(HALVES[0], x=1.0, z=1.0), "INVALID_ARGUMENT"),
        (request_for(HALVES[0]), "INVALID_ARGUMENT"),
        (huge(), "RESOURCE_EXHAUSTED"),
    ],
)
def test_bad_requests(client, request_, code):
    with pytest.raises(grpc.RpcError) as raised:
        stub(client).Predict(request_)
    assert raised.value.code().name == code


def test_an_output_filter_leaves_out_the_other_outputs_effects(tmp_path):
    def build():
        count, step = tf.Variable(0), tf.placeholder(tf.int32, [])
        return {"step": step}, {"next": tf.assign_add(count, step), "twice": 2 * count}

    with serving(save(tmp_path / "m", build)) as client:

        def only(*keys):
            request = request_for("m", step=1)
            request.output_filter.extend(keys)
            return {key: x.int_val for key, x in stub(client).Predict(request).outputs.items()}

        assert [only("next"), only("twice"), only("twice")] == [{"next": [1]}] + 2 * [
            {"twice": [2]}
        ]
        with pytest.raises(grpc.RpcError, match="output_filter"):
            only("other")


def test_saved_requests_warm_a_version_and_the_config_reloads(tmp_path, monkeypatch):
    folder = save(tmp_path / "warm" / "1", scaling(3)) / "assets.extra"
    folder.mkdir()
    request = request_for("warm", x=[[[1.0, 2.0]]])
    log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
    (folder / "tf_serving_warmup_requests").write_bytes(frame(log.SerializeToString()))
    with serving(save(tmp_path / "m", scaling(2))) as client:
        reload = model_service_pb2_grpc.ModelServiceStub(client.channel).HandleReloadConfigRequest
        with pytest.raises(grpc.RpcError, match="model_config_list"):
            reload(model_management_pb2.ReloadConfigRequest())
        model = {
            "name": "warm",
            "base_path": str(tmp_path / "warm"),
            "model_platform": "tensorflow",
        }
        config = {"model_config_list": {"config": [model]}}
        assert (
            reload(model_management_pb2.ReloadConfigRequest(config=config)).status.error_code == 0
        )
        monkeypatch.delattr(Variant, "__init__")
        assert list(stub(client).Predict(request).outputs["y"].float_val) == [3, 6]
        assert client("m")[0] == 404
