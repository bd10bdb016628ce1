import os
import resource
import tracemalloc
from pathlib import Path

import cramjam
import numpy as np
import pytest

import graphc as tf
from graphc.formats import checkpoints, tables
from graphc.formats.checkpoints import bundles
from graphc.formats.checksums import masked_crc32c
from tests.checkpoints.models import ONLY_V2, VALUES, declare
from tests.oracle import SHARED, assert_same, tensorflow

FIXTURES = Path(__file__).parent / "fixtures"
_PREFIXES = [
    *(str(x).removesuffix(".index") for x in sorted(SHARED.glob("data/**/*.index"))),
    *map(str, SHARED.glob("data/checkpoints/v1*/export-*")),
]


def save(module, prefix, values, **options):
    with module.Graph().as_default(), module.Session() as session:
        declare(module, values, parts=3)
        session.run(module.global_variables_initializer())
        return module.train.Saver(**options).save(session, str(prefix), write_meta_graph=False)


def assert_restores(module, prefix, values):
    with module.Graph().as_default(), module.Session() as session:
        tensors = declare(module, values, parts=2)
        module.train.Saver().restore(session, str(prefix))
        for name, value in session.run(tensors).items():
            assert_same(value, values[name], 0, 0)


@pytest.mark.parametrize("prefix", _PREFIXES, ids=lambda x: os.path.relpath(x, SHARED))
def test_real_checkpoints_read_as_in_tensorflow(prefix):
    ours, theirs = (x.train.NewCheckpointReader(prefix) for x in (tf, tensorflow()))
    assert ours.get_variable_to_shape_map() == theirs.get_variable_to_shape_map()
    for name in ours.get_variable_to_shape_map():
        assert_same(ours.get_tensor(name), theirs.get_tensor(name), 0, 0)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
def test_checkpoints_pass_both_ways(tmp_path, version, sharded):
    values = VALUES | ONLY_V2 if version == 2 else VALUES
    for writer, reader in ((tf, tensorflow()), (tensorflow(), tf)):
        path = save(
            writer, tmp_path / writer.__name__, values, write_version=version, sharded=sharded
        )
        assert_restores(reader, path, values)


def test_stored_checkpoints_still_open():
    assert_restores(tf, tf.train.latest_checkpoint(FIXTURES / "0.1"), VALUES | ONLY_V2)
    assert_restores(tf, FIXTURES / "0.1/legacy", VALUES)


def test_an_index_of_many_blocks_and_merged_shards(tmp_path, sess):
    names = [f"{'long/' * 60}{at}" for at in range(1000)]
    for shard in range(2):
        parts = [checkpoints.Part.of(x, np.array(len(x))) for x in names[shard::2]]
        checkpoints.write_bundle(str(tmp_path / f"part{shard}"), parts)
    checkpoints.merge_bundles([str(tmp_path / f"part{x}") for x in range(2)], str(tmp_path / "m"))
    assert len(os.listdir(tmp_path)) == 3
    for module in (tf, tensorflow()):
        reader = module.train.NewCheckpointReader(str(tmp_path / "m"))
        assert [reader.get_tensor(x) for x in names] == list(map(len, names))


def test_blocks_may_be_compressed():
    def stored(block, kind):
        return block + bytes([kind]) + masked_crc32c(block + bytes([kind])).to_bytes(4, "little")

    restarts = bytes([0, 0, 0, 0, 1, 0, 0, 0])
    packed = bytes(cramjam.snappy.compress_raw(b"\0\2\1ab1\1\1\1c2" + restarts))
    index = b"\0\2\2ac\0" + bytes([len(packed)]) + restarts
    footer = bytes([0, 0, len(packed) + 5, len(index)]).ljust(40, b"\0")
    data = stored(packed, 1) + stored(index, 0) + footer + bytes.fromhex("57fb808b247547db")
    table = tables.Table(lambda count, at: data[at : at + count], len(data))
    assert dict(table.items()) == {b"ab": b"1", b"ac": b"2"}


@pytest.fixture
def saved(tmp_path, sess):
    """Two variables that hold ones in the checkpoint and twos in the session."""
    variables = [tf.Variable(tf.ones([size]), name=f"v{size}") for size in (3, 1 << 20)]
    sess.run(tf.global_variables_initializer())
    saver = tf.train.Saver()
    path = saver.save(sess, tmp_path / "m")
    sess.run([x.assign(x + 1) for x in variables])
    return saver, path, lambda: {float(x) for each in sess.run(variables) for x in np.unique(each)}


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:20] + b"?" + x[21:]])
def test_damage_is_caught_before_any_variable_changes(saved, sess, suffix, damage):
    saver, path, values = saved
    file = Path(f"{path}.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(tf.errors.DataLossError, match=path):
        saver.restore(sess, path)
    assert values() == {2}


def test_an_absurd_size_is_refused(tmp_path):
    entry = bundles.BundleEntry(dtype=1, shape={"dim": [{"size": 2**50}]}, size=2**52)
    (tmp_path / "data").touch()
    bundles._publish(str(tmp_path / "m"), [str(tmp_path / "data")], {b"w": entry})
    with pytest.raises(tf.errors.DataLossError, match="too short"):
        tf.train.load_variable(tmp_path / "m", "w")


def test_a_full_disk_leaves_the_old_checkpoint(saved, sess, tmp_path):
    saver, path, values = saved
    before, limits = sorted(os.listdir(tmp_path)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 21, limits[1]))
    try:
        with pytest.raises(tf.errors.ResourceExhaustedError):
            saver.save(sess, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    saver.restore(sess, path)
    assert (values(), sorted(os.listdir(tmp_path))) == ({1}, before)


@pytest.mark.parametrize("renames, value", [(0, 1), (1, 1), (2, 2), (3, 2), (4, 2)])
def test_a_save_cut_off_anywhere_leaves_a_whole_checkpoint(
    saved, sess, monkeypatch, renames, value
):
    saver, path, values = saved
    allowed, replace = [None] * renames, os.replace
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(os, "replace", lambda *paths: allowed.pop() or replace(*paths))
        saver.save(sess, path)
    saver.restore(sess, tf.train.latest_checkpoint(os.path.dirname(path)))
    assert values() == {value}


def test_saving_and_restoring_make_no_copy(saved, sess):
    saver, path, _ = saved
    saver.restore(sess, path)
    tracemalloc.start()
    saver.restore(sess, saver.save(sess, path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 21


def test_saver_ops_keep_their_order_with_other_ops(saved, sess):
    saver, path, values = saved
    small, definition = tf.global_variables()[0], saver.saver_def
    restore = sess.graph.get_operation_by_name(definition.restore_op_name)
    with tf.control_dependencies([restore]):
        after = small.assign_add([5, 5, 5])
    assert sess.run(after, {definition.filename_tensor_name: path}).tolist() == [6, 6, 6]
    sess.run([definition.save_tensor_name, small.assign(-small)], {"save/Const:0": path})
    assert (tf.train.load_variable(path, "v3").tolist(), values()) == ([6, 6, 6], {-6, 1})


def test_mismatches_are_named(saved, sess):
    _, path, _ = saved
    other = tf.Variable([[0.0] * 3], name="other")
    for var_list, error, message in [
        ([other], tf.errors.NotFoundError, "Key other not found"),
        ({"v3": other}, tf.errors.InvalidArgumentError, r"other has the shape \(1, 3\)"),
        ({"v3": tf.Variable([0] * 3)}, tf.errors.InvalidArgumentError, "v3 is float32"),
    ]:
        with pytest.raises(error, match=message):
            tf.train.Saver(var_list).restore(sess, path)
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value other"):
        tf.train.Saver([other]).save(sess, path)
    with pytest.raises(tf.errors.NotFoundError, match="by its prefix"):
        tf.train.list_variables(f"{path}.index")
    tf.train.Saver({"v3": other}, reshape=True).restore(sess, path)
    assert sess.run(other).tolist() == [[1, 1, 1]]


def test_tables_are_saved(tmp_path):
    table = tf.lookup.MutableHashTable(tf.string, tf.int64, -1, name="words")
    saver = tf.train.Saver()
    with tf.Session() as first, tf.Session() as second:
        first.run(table.insert(["a", "b"], [4, 5]))
        saver.restore(second, saver.save(first, tmp_path / "m"))
        assert second.run(table.lookup(["b", "c"])).tolist() == [5, -1]
    assert tf.train.list_variables(tmp_path) == [("words-keys", [2]), ("words-values", [2])]


def test_the_list_of_checkpoints_as_people_save_it(saved, tmp_path, monkeypatch):
    (tmp_path / "checkpoint").write_bytes(b'\xef\xbb\xbfmodel_checkpoint_path: "m"\r\n')
    assert list(tf.train.checkpoints_iterator(tmp_path, timeout=0)) == [saved[1]]
    monkeypatch.chdir(tmp_path)
    tf.train.update_checkpoint_state(".", "./m")
    assert tf.train.latest_checkpoint(tmp_path) == saved[1]
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "m')
    with pytest.raises(tf.errors.DataLossError, match="not a list of checkpoints"):
        tf.train.latest_checkpoint(tmp_path)


def _objects(module):
    w = module.Variable([1.0, 2.0], name="w")
    optimizer = module.train.MomentumOptimizer(0.5, 0.9)
    train = optimizer.minimize(module.reduce_sum(w * w))
    return module.train.Checkpoint(
        model=module.train.Checkpoint(ws=[w]), optimizer=optimizer
    ), train


def test_object_checkpoints_pass_both_ways(tmp_path):
    for writer, reader in ((tf, tensorflow()), (tensorflow(), tf)):
        with writer.Graph().as_default(), writer.Session() as session:
            root, train = _objects(writer)
            root.restore(None).initialize_or_restore()
            session.run(train)
            path = root.save(str(tmp_path / writer.__name__))
        with reader.Graph().as_default(), reader.Session() as session:
            root, train = _objects(reader)
            root.restore(path).assert_consumed().run_restore_ops()
            session.run(train)
            assert_same(session.run(root.model.ws[0]), np.float32([-0.9, -1.8]))
            assert session.run(root.save_counter) == 1
    with tf.Session() as session:
        w = tf.Variable([5.0, 5.0], name="w")
        tf.train.Saver().restore(session, path)
        assert session.run(w).tolist() == [0, 0]
        with pytest.raises(AssertionError, match="No object takes"):
            tf.train.Checkpoint(other=w).restore(path).assert_consumed()
