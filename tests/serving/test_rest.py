import base64
import gzip
import math

import numpy as np
import onnx.parser
import pytest

import graphc as tf
from graphc.graph.variant import Variant
from graphc.serving.messages import messages
from tests.serving.servers import call, save, scaling, serving


def several():
    tag = tf.placeholder(tf.string, [None])
    signal, flag = tf.placeholder(tf.int32, [None, 2]), tf.placeholder(tf.bool, [None])
    outputs = {"tag": tag, "tag_bytes": tag, "sum": tf.reduce_sum(signal, 1), "not": ~flag}
    return {"tag": tag, "signal": signal, "flag": flag}, outputs


def scores():
    serialized = tf.placeholder(tf.string, [None])
    features = {"x": tf.FixedLenFeature([2], tf.float32), "n": tf.FixedLenFeature([1], tf.int64)}
    parsed = tf.parse_example(serialized, features)
    values = parsed["x"] * tf.cast(parsed["n"], tf.float32)
    classes = tf.tile([["a", "b"]], [tf.shape(values)[0], 1])
    return {"inputs": serialized}, {"classes": classes, "scores": values, "outputs": values[:, 0]}


ONNX = """<ir_version: 8, opset_import: ["": 17]>
add (float[batch, 2] a, float[batch, 2] b) => (float[batch, 2] sum) { sum = Add(a, b) }"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    save(root / "m" / "00007", scaling(2))
    save(root / "several" / "1", several)
    save(root / "scores", scores)
    (root / "onnx" / "3").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(ONNX), root / "onnx" / "3" / "model.onnx")
    with tf.Graph().as_default() as graph:
        tf.reduce_sum(tf.placeholder(tf.float64, name="x"), name="total")
    tf.train.write_graph(graph, str(root), "graph", as_text=False)
    models = [{"name": x.name, "base_path": str(x)} for x in root.iterdir()]
    config = messages.ModelServerConfig(model_config_list={"config": models})
    with serving(config, max_request_bytes=1 << 20) as client:
        yield client


def test_one_input_in_both_forms(client):
    assert client.predict("m", instances=[1, 0.05]) == [2, 0.1]
    assert client.predict("m/versions/7", instances=[{"x": 1}]) == [2]
    assert client.predict("m", inputs=[1], signature_name="serving_default") == [2]
    assert client.predict("m", inputs={"x": []}) == []


def test_several_inputs_and_outputs(client):
    binary = {"b64": base64.b64encode(b"\xff\x00").decode()}
    rows = [
        {"tag": "é", "signal": [1, 2], "flag": True},
        {"tag": binary, "signal": [3, 4], "flag": False},
    ]
    answers = [
        {"tag": "é", "tag_bytes": {"b64": "w6k="}, "sum": 3, "not": False},
        {"tag": binary, "tag_bytes": binary, "sum": 7, "not": True},
    ]
    assert client.predict("several", instances=rows) == answers
    columns, wanted = ({key: [row[key] for row in x] for key in x[0]} for x in (rows, answers))
    assert client.predict("several", inputs=columns) == wanted


def test_numbers_that_are_not_finite(client):
    nan, *others = client.predict("m", instances=[math.nan, math.inf, -math.inf, 1.5])
    assert math.isnan(nan) and others == [math.inf, -math.inf, 3]


def test_files_without_signatures(client):
    assert client.predict("onnx", instances=[{"a": [1, 2], "b": [3, 4]}]) == [[4, 6]]
    assert [client.predict("graph", inputs=x) for x in (1, [1, 2], [[[1], [3]]])] == [1, 3, 4]
    signature = client("onnx/metadata")[1]["metadata"]["signature_def"]["signature_def"]
    info = signature["serving_default"]["inputs"]["a"]
    assert info["dtype"] == "DT_FLOAT"
    assert info["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}, {"size": "2", "name": ""}]


def test_classify_and_regress_with_a_context(client):
    request = {"context": {"n": 2}, "examples": [{"x": [1.0, 2.0]}, {"x": [0.05, 4.0]}]}
    assert client("scores:regress", request) == (200, {"results": [2, 0.1]})
    wanted = [[["a", 2], ["b", 4]], [["a", 0.1], ["b", 8]]]
    assert client("scores:classify", request) == (200, {"results": wanted})


def test_status_and_metadata(client):
    status = {"error_code": "OK", "error_message": ""}
    wanted = {"model_version_status": [{"version": "7", "state": "AVAILABLE", "status": status}]}
    assert client("m") == client("m/versions/7") == (200, wanted)
    spec = client("m/versions/7/metadata")[1]["model_spec"]
    assert spec == {"name": "m", "signature_name": "", "version": "7"}


def test_no_batch_size_waits_for_the_compiler(client, monkeypatch):
    monkeypatch.delattr(Variant, "__init__")
    for size in (1, 2, 3, 17, 1000):
        assert client.predict("m", instances=[1] * size) == [2] * size
        assert len(client.predict("onnx", instances=[{"a": [1, 2], "b": [3, 4]}] * size)) == size
        assert client.predict("graph", inputs=[1] * size) == size
        request = {"examples": [{"n": 1, "x": [1.0, 2.0]}] * size}
        assert client("scores:regress", request) == (200, {"results": [1] * size})


ROW = {"tag": "a", "signal": [1, 2], "flag": True}


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("half:predict", {}, 404, "Servable not found for request: Latest(half)"),
        ("m/versions/8:predict", {}, 404, "Specific(m, 8)"),
        ("m/versions/8", None, 404, "Specific(m, 8)"),
        ("m/labels/canary:predict", {}, 400, "canary"),
        ("m:guess", {}, 400, "Malformed request"),
        ("m:predict", None, 400, "Malformed request"),
        ("m:predict", b"", 400, "not JSON"),
        ("m:predict", b"\xff\xfe\xfd", 400, "not JSON"),
        pytest.param("m:predict", b"[" * 100_000, 400, "not JSON", id="nested"),
        ("m:predict", [], 400, "object"),
        ("m:predict", {"instances": [1], "inputs": [1]}, 400, "either"),
        ("m:predict", {"instances": []}, 400, "not empty"),
        ("m:predict", {"instances": [1], "signature_name": "other"}, 400, '"other"'),
        ("m:predict", {"instances": [1], "signature_name": 1}, 400, "signature_name"),
        ("m:predict", {"instances": ["1"]}, 400, "x is not a tensor of float32"),
        ("m:predict", {"instances": [None]}, 400, "x is not"),
        ("m:predict", {"instances": [[1], 2]}, 400, "x is not"),
        ("m:predict", {"instances": [[1, 2], [3], [4, 5, 6]]}, 400, "differ in length"),
        ("m:predict", {"instances": [{"x": 1}, 2]}, 400, "every instance"),
        ("m:predict", {"instances": [{"x": 1, "z": 1}]}, 400, "['z']"),
        ("m:predict", {"inputs": {"z": 1}}, 400, "['x']"),
        ("m:regress", {"examples": [{}]}, 400, '"inputs"'),
        ("several:predict", {"instances": [1]}, 400, "by name"),
        ("several:predict", {"instances": [ROW | {"signal": [1.5, 2]}]}, 400, "signal is not"),
        ("several:predict", {"instances": [ROW | {"signal": [2**31, 2]}]}, 400, "signal is not"),
        ("several:predict", {"instances": [ROW | {"flag": 1}]}, 400, "true or false"),
        ("several:predict", {"instances": [ROW | {"tag": {"b64": "*"}}]}, 400, "tag is not"),
        ("onnx:predict", {"inputs": {"a": [1], "b": [1]}}, 400, "a must have the shape"),
        ("graph:predict", {"instances": [1]}, 400, "no rows"),
        ("scores:regress", {"examples": []}, 400, "no examples"),
        ("scores:regress", {"examples": [{"x": [1, 2.0]}]}, 400, "differ in type"),
        ("scores:regress", {"examples": [{"n": 1}]}, 400, "x"),
        ("scores:regress", {"context": {"c": "c" * 9999}, "examples": [{}] * 999}, 429, "larger"),
    ],
)
def test_bad_requests(client, path, body, status, words):
    code, answer = client(path, body)
    assert code == status and words in answer["error"]


def test_bodies_are_bounded_even_when_compressed(client):
    headers = {"Content-Encoding": "gzip"}
    body = b'{"inputs": [1]}'
    assert client("m:predict", gzip.compress(body), headers) == (200, {"outputs": [2]})
    assert client("m:predict", body.ljust(1 << 20)) == (200, {"outputs": [2]})
    assert client("m:predict", body.ljust(4 << 20))[0] == 413
    assert client("m:predict", gzip.compress(body.ljust(4 << 20)), headers)[0] == 413


def test_health_and_metrics(client):
    assert call(client.port, "/healthz")[0] == call(client.port, "/readyz")[0] == 200
    assert call(client.port, "/")[0] == 404
    for _ in range(3):
        client("onnx:classify", {})
    client("invented:predict", {})
    _, page = call(client.port, "/monitoring/prometheus/metrics")
    labels = 'api="classify",model="onnx",protocol="rest",status="INVALID_ARGUMENT"'
    assert f"graphc_request_seconds_count{{{labels}}} 3.0" in page
    assert 'graphc_model_version{model="m",state="AVAILABLE",status="OK",version="7"} 1' in page
    assert "invented" not in page


def test_floats_survive_the_text(client):
    values = np.random.default_rng(0).normal(size=500).astype(np.float32)
    answer = np.array(client.predict("m", inputs=values.tolist()), np.float32)
    np.testing.assert_array_equal(answer, 2 * values)
