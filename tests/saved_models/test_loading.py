"""SavedModels that TensorFlow wrote, through each way of loading one."""

import pickle
import shutil

import numpy as np
import pytest

import graphc as tf
from graphc.cli import main
from graphc.eager.graph import eager_graph
from graphc.formats import protos, saved_models
from graphc.models.formats import open_model
from tests.oracle import SHARED, assert_same, tensorflow
from tests.recorded import initialize, sample
from tests.saved_models.programs import FIXTURE

REAL = SHARED / "data/saved_models"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="needs the shared data")


def feed_for(x):
    if x.dtype == tf.string:
        example = tf.train.Example()
        example.features.feature["x"].float_list.value.append(3)
        return [example.SerializeToString()]
    return sample(x.name, *(n or 2 for n in x.shape.sizes or ()))


@needs_real
@pytest.mark.parametrize("name", sorted(x.name for x in REAL.glob("*")))
def test_real_models_match_tensorflow(name):
    model, theirs = open_model(REAL / name), tensorflow()
    with theirs.Graph().as_default(), theirs.Session() as session:
        theirs.saved_model.loader.load(session, ["serve"], str(REAL / name))
        for signature in [*model.signatures.values()] * 2:  # Some of them change variables.
            feeds = {x.name: feed_for(x) for x in signature.inputs.values()}
            fetches = [x.name for x in signature.outputs.values()]
            for pair in zip(
                *(x.run(fetches, feeds) for x in (model.session, session)), strict=True
            ):
                assert_same(*pair, atol=1e-4)


@needs_real
def test_commands_take_a_signature(tmp_path, capsys):
    model, x = str(REAL / "tf1_half_plus_two"), str(tmp_path / "x.npy")
    np.save(x, np.float32([[2], [4]]))
    assert main(["info", model, "--signature", "regress_x_to_y", "--tags", "serve"]) == 0
    assert "regress_x_to_y (shown)" in (shown := capsys.readouterr().out)
    assert "inputs  string[...]" in shown
    assert main(["eval", model, x, "--signature=regress_x2_to_y3", "-o", f"{x}.npz"]) == 0
    assert np.load(f"{x}.npz")["outputs"].tolist() == [[4], [5]]
    assert main(["compile", model, "-o", str(tmp_path / "out")]) == 0
    assert tf.load(tmp_path / "out").run(np.load(x)).tolist() == [[3], [4]]
    for arguments, complaint in [
        ([model, "--signature=other"], "no signature 'other', but classify_x_to_y"),
        ([str(REAL / "tf1_counter")], "choose a signature among get_counter"),
        ([x, "--tags=serve"], "is not a SavedModel"),
    ]:
        assert main(["eval", *arguments]) != 0
        assert complaint in capsys.readouterr().err


@needs_real
def test_predictors_and_functions():
    predict = tf.contrib.predictor.from_saved_model(REAL / "tf1_half_plus_two")
    assert predict({"x": [[2]]})["y"] == 3
    with pytest.raises(ValueError, match="unexpected keys"):
        predict({"z": 1})
    names = {"input_names": {"a": "x:0"}, "output_names": {"b": "y2:0"}}
    assert (
        tf.contrib.predictor.from_saved_model(REAL / "tf1_half_plus_two", **names)({"a": [[2]]})[
            "b"
        ]
        == 4
    )
    signatures = tf.saved_model.load_v2(REAL / "tf1_counter").signatures
    assert signatures["incr_counter_by"](3) == signatures["get_counter"]() == {"output": 3}
    with pytest.raises(TypeError, match=r"takes \['delta'\], not \['step'\]"):
        signatures["incr_counter_by"](step=1)
    assert tf.compile(REAL / "tf2_multiple_signatures", signature="timestwo")(np.float32(4)) == 8


@needs_real
def test_a_signature_trains_as_part_of_a_graph():
    signatures = tf.saved_model.load_v2(REAL / "tf2_half_plus_two").signatures
    with tf.Graph().as_default(), tf.Session() as session:
        first, second = (signatures["serving_default"](tf.constant([x]))["y"] for x in (2.0, 4.0))
        assert sorted(x.op.name for x in tf.trainable_variables()) == ["a", "b"]
        train = tf.train.GradientDescentOptimizer(1).minimize(first)
        session.run(tf.global_variables_initializer())
        assert session.run(second) == 0.5 * 4 + 2
        session.run(train)
        assert session.run(second) == (0.5 - 2) * 4 + (2 - 1)


def test_a_signature_in_a_graph_brings_its_tables():
    function, words = tf.saved_model.load_v2(FIXTURE).signatures["serving_default"], ["c", "z"]
    with tf.Graph().as_default(), tf.Session() as session:
        y = function(words=tf.constant(words))["y"]
        assert len(tf.trainable_variables()) == 2
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        assert_same(session.run(y), function(words)["y"])


def test_a_signature_takes_and_gives_eager_tensors():
    wanted = tf.saved_model.load_v2(FIXTURE).signatures["serving_default"](["c"])["y"]
    with eager_graph().as_default():
        function = tf.saved_model.load_v2(FIXTURE).signatures["serving_default"]
        assert_same(function(tf.constant(["c"]))["y"].numpy(), wanted)


def test_tensorflow_2_tables_assets_and_ragged_text(tmp_path):
    v2 = tensorflow().compat.v2
    from tensorflow.python.eager import context

    (tmp_path / "words").write_text("the\ncat\nsat\n")
    with context.eager_mode():
        module, lookup = v2.Module(), v2.lookup
        words = lookup.TextFileInitializer(str(tmp_path / "words"), v2.string, -2, v2.int64, -1)
        module.words = lookup.StaticVocabularyTable(words, 2)
        module.scores = lookup.experimental.MutableHashTable(v2.string, v2.float32, -1.0)
        module.scores.insert(["cat"], [3.0])
        module.dense = lookup.experimental.DenseHashTable(v2.int64, v2.int64, 9, -2, -3, 16)
        module.dense.insert([1, 2], [5, 6])

        @v2.function(input_signature=[v2.TensorSpec([None], v2.string)])
        def serve(text):
            tokens = v2.strings.split(text).to_tensor()
            ids = module.words.lookup(tokens)
            return {
                "counts": v2.math.bincount(ids, minlength=5, axis=-1),
                "dense": module.dense.lookup(ids[0]),
                "scores": module.scores.lookup(tokens),
                "size": module.dense.size(),
            }

        @v2.function(input_signature=[v2.TensorSpec([None], v2.string)])
        def lacking(text):
            parts = v2.raw_ops.UnicodeDecodeWithOffsets(input=text, input_encoding="UTF-8")
            return parts.char_values + 1

        signatures = {"serving_default": serve, "lacking": lacking}
        v2.saved_model.save(module, str(tmp_path / "model"), signatures)
        text = ["the cat sat the", "dog"]
        wanted = {key: x.numpy() for key, x in serve(v2.constant(text)).items()}
    (tmp_path / "words").unlink()
    for got, key in zip(tf.compile(tmp_path / "model")(text), sorted(wanted), strict=True):
        assert_same(got, wanted[key])


@pytest.fixture
def network(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 64], "x")
        y = tf.identity(tf.layers.batch_normalization(tf.layers.dense(x, 64)), "y")
        tf.add_to_collection(
            "mine", tf.assign_add(tf.global_variables()[1], tf.ones(64), name="up")
        )
        initialize(tf, session)
        tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"y": y})
        tf.train.Saver().save(session, tmp_path / "step")
    return tmp_path


@pytest.mark.parametrize("name", ["model", "step"])
def test_weights_are_constants_until_a_step_writes_them(network, name):
    x = sample("x", 2, 64)
    function = tf.compile(network / name, fetches="y")
    before = function(x)
    assert "function (%x: f32[2, 64]) {" in function.ir("ssa")
    narrow = tf.compile(network / name, fetches="y", precision="int8")
    assert 0 < narrow.accuracy_cost(x)["y:0"] < 0.05
    assert_same(pickle.loads(pickle.dumps(narrow))(x), narrow(x), 0, 0)
    function.session.run("up")
    gamma = sample("batch_normalization/gamma:0", 64)
    assert_same(function(x), before + gamma / np.sqrt(np.float32(1.001)))


def test_files_other_than_assets_need_consent(tmp_path):
    (tmp_path / "secret").write_text("text")
    for name in ("main", "signature"):
        with tf.Graph().as_default(), tf.Session() as session:
            x = tf.placeholder(tf.string, [])
            main_op = tf.write_file(str(tmp_path / "written"), "") if name == "main" else None
            y = tf.identity(x if main_op else x + tf.read_file(str(tmp_path / "secret")), "y")
            tf.saved_model.simple_save(session, tmp_path / name, {"x": x}, {"y": y}, main_op)
        assert open_model(tmp_path / name).signatures
        with pytest.raises(tf.errors.PermissionDeniedError, match="allow_files"):
            tf.compile(tmp_path / name)
        with (
            tf.Graph().as_default(),
            tf.Session() as session,
            pytest.raises(tf.errors.PermissionDeniedError),
        ):
            tf.saved_model.load(session, ["serve"], tmp_path / name)
            session.run("y:0", {x.name: ""})
        assert not (tmp_path / "written").exists()
    assert tf.compile(tmp_path / "signature", allow_files=True)("a ") == b"a text"
    with tf.Graph().as_default(), tf.Session() as session:
        tf.saved_model.load(session, ["serve"], tmp_path / "main", allow_files=True)
    assert (tmp_path / "written").exists()


def test_an_asset_path_that_callers_can_replace_is_not_trusted(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        path = tf.constant(str(FIXTURE / "assets/words.txt"))
        tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, path)
        tf.saved_model.simple_save(session, tmp_path, {"path": path}, {"y": tf.read_file(path)})
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.compile(tmp_path)


@pytest.mark.parametrize(
    "part", ["assets/words.txt", "variables", "variables/variables.index", "name"]
)
def test_nothing_outside_the_folder_is_read(tmp_path, part):
    model = shutil.copytree(FIXTURE, tmp_path / "model")
    if part == "name":
        message = protos.read_message(model / "saved_model.pb", saved_models.SavedModel)
        message.meta_graphs[0].asset_file_def.add(filename="../../outside")
        protos.write_message(model / "saved_model.pb", message, as_text=False)
    else:
        (model / part).symlink_to((model / part).rename(tmp_path / "outside"))
    with pytest.raises(ValueError, match="outside the model's folder"):
        open_model(model)


@pytest.mark.parametrize(
    ("part", "kept", "complaint"),
    [
        ("saved_model.pb", 0, "is empty"),
        ("saved_model.pb", 500, "is truncated"),
        ("variables/variables.data-00000-of-00001", 3, "too short"),
    ],
)
def test_damage_is_reported(tmp_path, capsys, part, kept, complaint):
    model = shutil.copytree(FIXTURE, tmp_path / "model")
    (model / part).write_bytes((model / part).read_bytes()[:kept])
    assert main(["eval", str(model)]) != 0
    assert complaint in capsys.readouterr().err
