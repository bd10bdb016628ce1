"""SavedModels that graphc writes, loaded by TensorFlow and by graphc."""

import numpy as np
import pytest

import graphc as tf
from graphc.formats import protos, saved_models
from tests.oracle import assert_same, tensorflow
from tests.recorded import initialize, sample
from tests.saved_models import programs


def save(program, folder):
    """Gives the feeds and the results, by key."""
    with tf.Graph().as_default(), tf.Session() as session:
        inputs, outputs = program(tf, folder)
        initialize(tf, session)
        session.run(tables := tf.tables_initializer())
        tensors = {key: x for key, (x, _) in inputs.items()}
        tf.saved_model.simple_save(session, folder / "model", tensors, outputs, tables)
        (folder / "words.txt").unlink(missing_ok=True)
        results = session.run(outputs, dict(inputs.values()))
    return {key: value for key, (_, value) in inputs.items()}, results


def run(tf, folder, feeds, tags=("serve",)):
    with tf.Graph().as_default(), tf.Session() as session:
        meta = tf.saved_model.loader.load(session, list(tags), str(folder))
        signature = meta.signature_def["serving_default"]
        fetches = {key: x.name for key, x in signature.outputs.items()}
        return session.run(fetches, {signature.inputs[key].name: x for key, x in feeds.items()})


def ops_in(folder):
    (meta,) = protos.read_message(folder / "saved_model.pb", saved_models.SavedModel).meta_graphs
    return {node.op for node in meta.graph_def.node}


@pytest.mark.parametrize("program", programs.PROGRAMS)
def test_tensorflow_and_graphc_run_what_is_saved(program, tmp_path):
    feeds, wanted = save(program, tmp_path)
    function = tf.saved_model.load_v2(tmp_path / "model").signatures["serving_default"]
    loaded = [run(x, tmp_path / "model", feeds) for x in (tensorflow(), tf)]
    for got in (*loaded, function(**feeds)):
        assert got.keys() == wanted.keys()
        for key in wanted:
            assert_same(got[key], wanted[key])


def test_tensorflows_resource_variables_can_be_saved_again(tmp_path):
    theirs = tensorflow()
    with theirs.Graph().as_default(), theirs.Session() as session:
        w = theirs.Variable([1.0, 2.0], use_resource=True)
        x = theirs.placeholder(theirs.float32, [], "x")
        theirs.identity(theirs.cond(x > 0, lambda: w * x, lambda: -w), "y")
        session.run(w.initializer)
        theirs.saved_model.simple_save(session, str(tmp_path / "first"), {"x": x}, {"y": x})
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.saved_model.load(session, ["serve"], tmp_path / "first")
        x, y = map(graph.get_tensor_by_name, ["x:0", "y:0"])
        tf.saved_model.simple_save(session, tmp_path / "second", {"x": x}, {"y": y})
    assert run(theirs, tmp_path / "second", {"x": 3})["y"].tolist() == [3, 6]


def test_a_model_written_by_an_earlier_release_loads():
    got = run(tf, programs.FIXTURE, {"words": ["c", "z", "a"]})
    first, second = (sample(f"rows/part_{n}:0", 2, 2) for n in (0, 1))
    assert_same(got["y"], np.stack([first[1], second[1], first[0]]))


def test_what_the_signatures_do_not_need_is_left_out(tmp_path):
    save(programs.trained, tmp_path)
    assert ops_in(tmp_path / "model").isdisjoint(
        ["Gradients", "ApplyAdam", "PyFunc", "ScalarSummary"]
    )


def test_without_signatures_all_that_tensorflow_can_load_is_kept(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        w = tf.Variable(3.0)
        tf.train.GradientDescentOptimizer(0.5).minimize(tf.square(w, name="loss"))
        session.run(w.initializer)
        builder = tf.saved_model.builder.SavedModelBuilder(tmp_path)
        builder.add_meta_graph_and_variables(session, ["mine"])
        builder.save(as_text=True)
    for each in (tf, tensorflow()):
        with each.Graph().as_default(), each.Session() as session:
            each.saved_model.load(session, ["mine"], str(tmp_path), import_scope="old")
            assert session.run(["old/loss:0", *each.trainable_variables()]) == [9, 3]


def test_a_signature_that_needs_gradients_runs_in_graphc_alone(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(tf.logging, "warning", lambda text, *x: warnings.append(text % x))
    with tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder(tf.float32, []), tf.Variable(3.0)
        session.run(w.initializer)
        slopes = dict(zip("wx", tf.gradients(x * w * w, [w, x]), strict=True))
        tf.saved_model.simple_save(session, tmp_path, {"x": x}, slopes)
    assert warnings == ["TensorFlow cannot run this SavedModel, which needs Gradients."]
    assert tf.compile(tmp_path)(2.0) == [12, 9]


def test_meta_graphs_share_variables_and_keep_assets_apart(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "note").write_text(name)
    builder = tf.saved_model.Builder(tmp_path / "model")
    for scale, tags in [(1, ["serve"]), (2, ["serve", "gpu"])]:
        with tf.Graph().as_default(), tf.Session() as session:
            w = tf.Variable(5.0, name="w")
            assets = [tf.constant(str(tmp_path / name / "note")) for name in "ab"]
            outputs = {"y": w * scale, "notes": tf.add(*map(tf.read_file, assets))}
            infos = {key: tf.saved_model.build_tensor_info(x) for key, x in outputs.items()}
            signatures = {"serving_default": tf.saved_model.build_signature_def({}, infos, "m")}
            if scale == 1:
                with pytest.raises(AssertionError, match="first"):
                    builder.add_meta_graph(tags)
                session.run(w.initializer)
                builder.add_meta_graph_and_variables(session, tags, signatures, assets)
            else:
                builder.add_meta_graph(tags, signatures, assets)
    assert not tf.saved_model.contains_saved_model(tmp_path / "model")
    assert builder.save() == bytes(tmp_path / "model/saved_model.pb")
    assert sorted(x.name for x in (tmp_path / "model/assets").iterdir()) == ["note", "note_1"]
    assert run(tf, tmp_path / "model", {}, ["gpu", "serve"]) == {"y": 10, "notes": b"ab"}
    assert tf.compile(tmp_path / "model")() == [b"ab", 5]
    assert tf.compile(tmp_path / "model", tags="gpu,serve")() == [b"ab", 10]
    with pytest.raises(RuntimeError, match=r"\['train'\], but \['serve'\] or \['gpu', 'serve'\]"):
        run(tf, tmp_path / "model", {}, ["train"])
    with pytest.raises(AssertionError, match="already exists"):
        tf.saved_model.Builder(tmp_path / "model")


def signatures_of(tf):
    with tf.Graph().as_default():
        text, scores = tf.placeholder(tf.string, [None], "t"), tf.placeholder(tf.float32, None, "s")
        parts = [(tf.int64, [None, 2]), (tf.int32, [None]), (tf.int64, [2])]
        sparse = tf.SparseTensor(*(tf.placeholder(*x, name="p") for x in parts))
        made = [
            tf.saved_model.classification_signature_def(text, text, scores),
            tf.saved_model.classification_signature_def(text, None, scores),
            tf.saved_model.regression_signature_def(text, scores),
            tf.saved_model.predict_signature_def({"a": sparse}, {"b": scores}),
        ]
        assert (
            tf.saved_model.get_tensor_from_tensor_info(made[3].inputs["a"]).values is sparse.values
        )
        with pytest.raises(ValueError, match="float"):
            tf.saved_model.regression_signature_def(text, text)
    made.append(
        tf.saved_model.build_signature_def(made[3].inputs, made[0].outputs, made[0].method_name)
    )
    return [
        (
            saved_models.SignatureDef.FromString(x.SerializeToString()),
            tf.saved_model.is_valid_signature(x),
        )
        for x in made
    ]


def test_signatures_are_tensorflows():
    assert signatures_of(tf) == signatures_of(tensorflow())


def test_constants_are_tensorflows():
    theirs = tensorflow().saved_model
    for name in ("signature_constants", "tag_constants"):
        wanted = {key: x for key, x in vars(getattr(theirs, name)).items() if key.isupper()}
        assert {key: getattr(getattr(tf.saved_model, name), key) for key in wanted} == wanted
