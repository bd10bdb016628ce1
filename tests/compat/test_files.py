"""gfile, the MNIST loader against a local server, and saved vocabularies."""

import functools
import gzip
import http.server
import threading

import numpy as np
import pytest

import graphc as tf

IMAGES = np.random.default_rng(0).integers(0, 256, (7, 28, 28), np.uint8)
LABELS = np.uint8([3, 1, 4, 1, 5, 9, 2])


def idx(array):
    return np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes() + array.tobytes()


@pytest.fixture
def server(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    for part in ("train", "t10k"):
        (served / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES)))
        (served / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS)))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


def test_mnist_downloads_only_what_is_absent(server, tmp_path):
    read = functools.partial(
        tf.contrib.learn.datasets.mnist.read_data_sets, tmp_path / "data", validation_size=2
    )
    data = read(one_hot=True, source_url=server)
    np.testing.assert_allclose(data.train.images, IMAGES[2:].reshape(5, 784) / 255, 1e-6)
    assert data.validation.labels.argmax(1).tolist() == [3, 1]

    labels = tmp_path / "data/t10k-labels-idx1-ubyte.gz"
    labels.write_bytes(idx(LABELS[::-1]))
    assert read(source_url=f"{server}absent/").test.labels[0] == 2
    labels.write_bytes(gzip.compress(idx(LABELS))[:-9])
    with pytest.raises(ValueError, match=r"t10k-labels.* is truncated"):
        read(source_url=server)
    labels.unlink()
    with pytest.raises(OSError, match=r"could not be fetched.*404"):
        read(source_url=f"{server}absent/")
    assert len(list(labels.parent.iterdir())) == 3


def test_a_vocabulary_is_restored(tmp_path):
    kind = tf.contrib.learn.preprocessing.VocabularyProcessor
    kind(3).fit(["a b c"]).save(tmp_path / "vocab")
    assert next(kind.restore(tmp_path / "vocab").transform(["c new a"])).tolist() == [3, 0, 1]


def test_gfile(tmp_path):
    gfile, first, second = tf.gfile, tmp_path / "a/b/one.txt", tmp_path / "a/two.txt"
    gfile.MakeDirs(first.parent)
    with gfile.GFile(first, "w") as file:
        file.write("é\r\n")
        file.write(b"last")
    with gfile.Open(first) as file:
        assert (list(file), file.size()) == (["é\n", "last"], 8)
    gfile.Copy(first, second)
    assert gfile.FastGFile(second, "rb").read(3) == b"\xc3\xa9\r"
    assert gfile.Glob(f"{tmp_path}/a/*.txt") == [str(second)]
    assert [names for _, _, names in gfile.Walk(tmp_path / "a")] == [["two.txt"], ["one.txt"]]
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.Rename(first, second)
    gfile.DeleteRecursively(tmp_path / "a")
    with pytest.raises(tf.errors.NotFoundError, match=r"one\.txt"):
        gfile.GFile(first).read()
    with pytest.raises(tf.errors.UnimplementedError, match="gs"):
        gfile.Exists("gs://bucket/file")


@pytest.mark.parametrize("source", ["graph", "meta"])
def test_freezing_and_inspecting_a_checkpoint(sess, tmp_path, capsys, source):
    weight = tf.Variable([1.0, 2.0], name="w")
    tf.multiply(weight, 3, name="out")
    weight.load([5, 6])
    checkpoint = tf.train.Saver().save(sess, str(tmp_path / "model"))
    graph = tf.train.write_graph(sess.graph_def, str(tmp_path), "graph.pbtxt")
    meta = f"{checkpoint}.meta" if source == "meta" else None
    tf.tools.freeze_graph.freeze_graph(
        graph,
        "",
        False,
        checkpoint,
        "out",
        "",
        "",
        tmp_path / "frozen.pb",
        True,
        "",
        input_meta_graph=meta,
    )
    (out,) = tf.import_graph_def(tf.read_graph_def(tmp_path / "frozen.pb"), None, ["out:0"])
    assert sess.run(out).tolist() == [15, 18]
    tf.tools.inspect_checkpoint.print_tensors_in_checkpoint_file(checkpoint, "", True)
    assert capsys.readouterr().out == "tensor_name:  w\n[5. 6.]\n"
