"""Real files, damaged files, and text as people save it."""

import gzip
import random

import numpy as np
import pytest

import graphc as tf
from graphc.formats import streams
from tests import oracle
from tests.input.cases import example

RECORDS = [bytes([at % 251]) * (at % 300) for at in range(3000)] + [b"x" * 600_000, b""]


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_go_both_ways_between_graphc_and_tensorflow(tmp_path, compression):
    real = pytest.importorskip("tensorflow").compat.v1
    ours, theirs = write(tmp_path / "ours", RECORDS, compression), str(tmp_path / "theirs")
    options = real.io.TFRecordOptions(compression)
    assert list(real.io.tf_record_iterator(ours, options)) == RECORDS
    with real.io.TFRecordWriter(theirs, options) as writer:
        for record in RECORDS:
            writer.write(record)
    assert list(tf.data.TFRecordDataset(theirs, compression)) == RECORDS


@pytest.mark.parametrize("name", ["taxi_examples.tfrecord.gz", "tiny.tfrecord"])
def test_real_records_parse_as_in_tensorflow(name):
    real, path = pytest.importorskip("tensorflow"), oracle.SHARED / "data/tfrecords" / name
    if not path.exists():
        pytest.skip("needs the shared data")
    records = list(tf.io.tf_record_iterator(path, "GZIP" if name.endswith("gz") else ""))
    reader = real.compat.v1.io.tf_record_iterator(str(path), "GZIP" if name.endswith("gz") else "")
    assert records == list(reader)
    if name.startswith("tiny"):
        return
    types = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}
    kinds = {
        key: types[kind]
        for record in records
        for key, x in tf.train.Example.FromString(record).features.feature.items()
        if (kind := x.WhichOneof("kind"))
    }

    def parse(api):
        with api.Graph().as_default(), api.Session() as session:
            wanted = {key: api.VarLenFeature(api.as_dtype(x)) for key, x in kinds.items()}
            return session.run(api.parse_example(records, wanted))

    ours, theirs = parse(tf), parse(real.compat.v1)
    for key in kinds:
        for got, want in zip(ours[key], theirs[key], strict=True):
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_every_truncation_is_reported_after_the_whole_records(tmp_path, compression):
    records = [b"one", b"", b"three"]
    path = tmp_path / "records"
    write(path, records, compression)
    data, boundaries = path.read_bytes(), () if compression else (19, 35)
    for size in set(range(1, len(data))) - set(boundaries):
        path.write_bytes(data[:size])
        found = []
        with pytest.raises(tf.errors.DataLossError, match="records"):
            found.extend(tf.io.tf_record_iterator(path, compression))
        assert found == records[: len(found)]


def test_every_changed_byte_is_reported(tmp_path):
    path = tmp_path / "records"
    write(path, [b"one", b"three"])
    data = path.read_bytes()
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x81]) + data[at + 1 :])
        with pytest.raises(
            tf.errors.DataLossError, match=f"corrupted record at {19 * (at >= 19)} "
        ):
            list(tf.io.tf_record_iterator(path))


def test_a_dataset_goes_on_after_a_bad_file(tmp_path):
    packed, good = write(tmp_path / "packed", [b"a"], "GZIP"), write(tmp_path / "good", [b"b"])
    dataset = tf.data.TFRecordDataset([packed, tmp_path / "absent", good])
    element, session = dataset.make_one_shot_iterator().get_next(), tf.Session()
    with pytest.raises(tf.errors.DataLossError, match="GZIP"):
        session.run(element)
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        session.run(element)
    assert session.run(element) == b"b"


def test_damaged_examples_parse_as_protobuf_does_or_fail():
    whole = example(tf, a=[1, 300, -5], b=[0.5, 1.5], c=[b"xy", b"z"])
    kinds = {
        "a": ("int64", "int64_list"),
        "b": ("float32", "float_list"),
        "c": ("string", "bytes_list"),
    }
    text = tf.placeholder(tf.string, [])
    parsed = tf.parse_single_example(text, {k: tf.VarLenFeature(x) for k, (x, _) in kinds.items()})
    session, generator, compared = tf.Session(), random.Random(0), 0
    for _ in range(600):
        damaged = bytearray(whole[: generator.choice([len(whole), generator.randrange(1, 70)])])
        damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 10, 127, 128, 255])
        try:
            got = session.run(parsed, {text: bytes(damaged)})
            want = tf.train.Example.FromString(bytes(damaged)).features.feature
        except Exception as error:
            assert type(error).__name__ in ("InvalidArgumentError", "DecodeError")
            continue
        compared += 1
        for key in set(kinds) & set(want):
            assert repr(got[key].values.tolist()) == repr(
                list(getattr(want[key], kinds[key][1]).value)
            )
    assert compared > 20


def test_numbers_that_are_not_packed():
    def wrap(number, data):
        return bytes([number * 8 + 2, len(data)]) + data

    lists = {b"i": wrap(3, b"\x08\x05\x08\xac\x02"), b"f": wrap(2, b"\x0d\x00\x00\xc0\x3f")}
    text = wrap(1, b"".join(wrap(1, wrap(2, x) + wrap(1, key)) for key, x in lists.items()))
    wanted = {"i": tf.FixedLenFeature([2], tf.int64), "f": tf.FixedLenFeature([], tf.float32)}
    got = tf.Session().run(tf.parse_single_example(text, wanted))
    assert (got["i"].tolist(), got["f"]) == ([5, 300], 1.5)


SAVED = [
    b"n,s\n1,a\n2,b\n",
    b"\xef\xbb\xbfn,s\r\n1,a\r\n2,b",
    b'"n","s"\r\n\r\n"1","a"\n\n2,"b"\r\n\r\n',
    b"n,s\r1,a\r2,b\r",
]


@pytest.mark.parametrize("piece", [3, 1 << 18])
@pytest.mark.parametrize("text", SAVED)
def test_csv_as_people_save_it(tmp_path, monkeypatch, text, piece):
    monkeypatch.setattr(streams, "PIECE_BYTES", piece)
    (tmp_path / "a.csv").write_bytes(text)
    dataset = tf.data.experimental.make_csv_dataset(
        tmp_path / "a.csv", 9, num_epochs=1, shuffle=False
    )
    assert [{k: x.tolist() for k, x in row.items()} for row in dataset] == [
        {"n": [1, 2], "s": [b"a", b"b"]}
    ]


@pytest.mark.parametrize("bad", [b"3,x", b"3", b'3,4"5"', b'3,"4', b""])
def test_a_bad_row_is_named_by_file_and_line(tmp_path, bad):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(b"1,2\n1,2\n" + bad + b"\n5,6\n"))
    lines = tf.data.TextLineDataset(path, "GZIP").shuffle(9)
    datasets = [lines.map(lambda x: tf.decode_csv(x, [[0], [0]]))]
    datasets += [tf.data.experimental.CsvDataset(path, [0, 0], "GZIP")] * bool(bad)
    for dataset in datasets:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\.csv\.gz, line 3"):
            list(dataset)


def test_utf16_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("1,2\n", "utf-16")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\.txt, line 1.*UTF-16"):
        list(tf.data.TextLineDataset(tmp_path / "a.txt"))


def test_whole_files(tmp_path):
    session, path = tf.Session(), tmp_path / "new" / "a.bin"
    session.run(tf.write_file(path, b"\0\xff"))
    assert session.run(tf.read_file(path)) == b"\0\xff"
    assert session.run(tf.matching_files(tmp_path / "*" / "*")).tolist() == [bytes(path)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
        list(tf.data.Dataset.list_files(tmp_path / "*.png"))


def test_serialized_tensors_survive_a_graph_def(sess):
    data = tf.io.serialize_tensor(tf.constant([[1.5, 2]]), name="data")
    tf.io.parse_tensor(data, tf.float32, name="parsed")
    (parsed,) = tf.import_graph_def(sess.graph_def, return_elements=["parsed:0"])
    assert sess.run(parsed).tolist() == [[1.5, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Could not parse"):
        sess.run(parsed, {"import/data:0": b"\xff"})
