"""A model file is a stranger's data."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphc as tf
from tests.onnx_models.support import model_of, normal, saved

SCALED = "g (float[4] x) => (y) { y = Mul (x, w) }"


def with_external_data(folder, location, text=SCALED, w=None, **entries):
    model = model_of(text, 21, w=normal(4) if w is None else w)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    return saved(folder, model)


def test_external_data_is_read_from_the_models_folder(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"abc" + normal(4).tobytes())
    path = with_external_data(tmp_path, "w.bin", offset=3, length=16)
    np.testing.assert_array_equal(tf.compile(path)(np.ones(4)), normal(4))


def test_external_data_of_four_bits(tmp_path):
    (tmp_path / "w.bin").write_bytes(bytes([0xF1, 0x08]))
    text = "g (float s) => (y) { y = DequantizeLinear (w, s) }"
    path = with_external_data(tmp_path, "w.bin", text, np.zeros(3, ml_dtypes.int4))
    assert tf.compile(path)(0.5).tolist() == [0.5, -0.5, -4]


def test_a_download_cache_links_both_files_into_one_folder(tmp_path):
    real = with_external_data(tmp_path / "blobs", "w.bin")
    (tmp_path / "blobs/1234").write_bytes(normal(4).tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(real)
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/1234")
    np.testing.assert_array_equal(
        tf.compile(tmp_path / "snapshot/model.onnx")(np.ones(4)), normal(4)
    )


@pytest.mark.parametrize("location", ["../other.bin", "{}/other.bin", "link"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "other.bin").write_bytes(bytes(16))
    path = with_external_data(tmp_path / "model", location.format(tmp_path))
    (tmp_path / "model/link").symlink_to(tmp_path / "other.bin")
    with pytest.raises(ValueError, match="outside the model's folder"):
        tf.compile(path)


@pytest.mark.parametrize("entries", [{"offset": 1}, {"offset": -1}, {"length": 2**50}])
def test_external_data_must_fit_its_file(tmp_path, entries):
    (tmp_path / "w.bin").write_bytes(bytes(16))
    with pytest.raises(ValueError, match="does not hold its 4 elements"):
        tf.compile(with_external_data(tmp_path, "w.bin", **entries))


@pytest.mark.parametrize("shape", [[2**40], [-4], [2**62, 2**62], [1] * 100 + [4]])
def test_a_weight_must_have_the_size_that_it_claims(tmp_path, shape):
    model = model_of(SCALED, w=normal(4))
    model.graph.initializer[0].dims[:] = shape
    with pytest.raises(ValueError, match="tensor"):
        tf.compile(saved(tmp_path, model))


@pytest.mark.parametrize("shape", [[2**45], [2**40, 2**40], [1] * 5000])
def test_absurd_computed_sizes_fail_before_allocating(tmp_path, shape):
    text = "g (float x) => (y) { z = ConstantOfShape (shape)  y = Add (x, z) }"
    path = saved(tmp_path, model_of(text, shape=np.int64(shape)))
    with pytest.raises((ValueError, MemoryError, tf.errors.ResourceExhaustedError)):
        tf.compile(path)(1.0)


def calling(bodies):
    functions = [
        f'<domain: "local", opset_import: ["": 18, "local": 1]> F{at} (a) => (c) {{ {body} }}'
        for at, body in enumerate(bodies)
    ]
    return model_of("g (float x) => (y) { y = local.F0 (x) }" + "\n".join(functions))


def test_functions_that_expand_without_end_are_refused(tmp_path):
    with pytest.raises(ValueError, match="nested over 32 deep"):
        tf.compile(saved(tmp_path, calling(["c = local.F0 (a)"])))
    doubling = [f"b = local.F{at} (a)  c = local.F{at} (b)" for at in range(1, 30)]
    with pytest.raises(ValueError, match=r"has \d{10} nodes"):
        tf.compile(saved(tmp_path, calling([*doubling, "c = Neg (a)"])))


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("h = local.Odd (x)  y = StringSplit (h)", NotImplementedError, "StringSplit, local.Odd"),
        ("y = Relu <slope = 1> (x)", ValueError, "Relu 'y'.*unknown attribute slope"),
        ("y = Add (x)", ValueError, "Add 'y'.*1 inputs"),
        ("y = Transpose <perm = [0, 0]> (x)", ValueError, "Transpose 'y'.*permutation"),
        ("y = Concat <axis = 2> (x, x)", ValueError, "Concat 'y'.*axis 2"),
        ("y = Cast <to = 8> (x)", NotImplementedError, "Cast 'y'.*strings"),
    ],
)
def test_bad_nodes_are_named(tmp_path, nodes, error, message):
    with pytest.raises(error, match=message):
        tf.compile(saved(tmp_path, model_of(f"g (float[2, 3] x) => (y) {{ {nodes} }}")))


@pytest.mark.parametrize("opset", [6, onnx.defs.onnx_opset_version() + 1])
def test_operator_sets_outside_the_range_are_refused(tmp_path, opset):
    with pytest.raises(NotImplementedError, match="operator set"):
        tf.compile(saved(tmp_path, model_of(SCALED, opset, w=normal(4))))


def test_every_truncation_is_reported(tmp_path):
    data = model_of(SCALED, w=normal(4)).SerializeToString()
    for length in range(len(data) - 20):
        (tmp_path / "cut.onnx").write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"cut\.onnx is truncated"):
            tf.compile(tmp_path / "cut.onnx")
