import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import tarfile
import threading

import numpy as np
import pytest
import tf_keras

from graphc import keras
from graphc.tf.keras.datasets import sources


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a local server offers in place of the data sets' homes."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        for home in ("KERAS", "CIFAR"):
            monkeypatch.setattr(sources, home, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("KERAS_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))


def test_get_file_caches_and_checks(served):
    (served / "a").write_bytes(b"one")
    get = functools.partial(keras.utils.get_file, "a.txt", f"{sources.KERAS}/a")
    path = get()
    (served / "a").write_bytes(b"two")
    assert get(md5_hash=hashlib.md5(b"one").hexdigest()) == path
    with pytest.raises(ValueError, match="does not have the hash"):
        get(file_hash="0" * 64)
    get(file_hash=hashlib.sha256(b"two").hexdigest())
    assert os.listdir(os.path.dirname(path)) == ["a.txt"]


def test_an_archive_stays_in_the_cache(served):
    write_tar(served / "a", {"../outside": b""})
    with pytest.raises(tarfile.OutsideDestinationError):
        keras.utils.get_file("a", f"{sources.KERAS}/a", extract=True)


def test_images(served):
    x, y = np.arange(2 * 784).reshape(2, 28, 28).astype(np.uint8), np.uint8([3, 4])
    np.savez(served / "mnist.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    for part in ("train", "t10k"):
        (served / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(bytes(16) + x.tobytes())
        )
        (served / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + y.tobytes()))
    for module in (keras.datasets.mnist, keras.datasets.fashion_mnist):
        np.testing.assert_equal(module.load_data(), ((x, y), (x, y)))
    batch = pickle.dumps({"data": np.uint8([[7, 8, 9]]).repeat(1024, 1), "labels": [5]})
    names = ["test_batch", *(f"data_batch_{n}" for n in range(1, 6))]
    write_tar(served / "cifar-10-python.tar.gz", {f"cifar-10-batches-py/{n}": batch for n in names})
    (x, y), _ = keras.datasets.cifar10.load_data()
    assert (x.shape, x[4, 1, 2].tolist(), y.tolist()) == ((5, 32, 32, 3), [7, 8, 9], [[5]] * 5)


def test_a_data_set_runs_no_code(served):
    write_tar(served / "cifar-100-python.tar.gz", {"cifar-100-python/train": pickle.dumps(print)})
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.print"):
        keras.datasets.cifar100.load_data()


def test_texts_and_tables(served):
    x, y = np.array([[1, 9], [2], [1, 2, 3, 4]], object), np.arange(3)
    np.savez(served / "imdb.npz", x_train=x, y_train=y, x_test=x[:1], y_test=y[:1])
    np.savez(served / "reuters.npz", x=x, y=y)
    np.savez(served / "boston_housing.npz", x=y * 2.0, y=y)
    train, test = keras.datasets.imdb.load_data(num_words=10, maxlen=5)
    assert dict(zip(train[1], train[0], strict=True)) == {0: [1, 4, 2], 1: [1, 5]}
    assert len(test[0]) == 1
    for module in (keras.datasets.reuters, keras.datasets.boston_housing):
        train, test = module.load_data(test_split=0.3)
        assert [*train[1], *test[1]] == np.random.RandomState(113).permutation(3).tolist()


def preprocessed(k):
    sequence, text = k.preprocessing.sequence, k.preprocessing.text
    texts = ["The cat, the hat!", "A cat sat", "", "no hat no cat"]
    found = [k.utils.to_categorical([[1], [0]], 3), k.utils.normalize(np.array([[3.0, 4], [0, 0]]))]
    for options in ({}, {"num_words": 4, "oov_token": "?"}, {"char_level": True}):
        tokenizer = text.Tokenizer(**options)
        tokenizer.fit_on_texts(texts[:2])
        tokenizer = text.tokenizer_from_json(tokenizer.to_json())
        numbers = tokenizer.texts_to_sequences(texts)
        found += [tokenizer.word_index, tokenizer.sequences_to_texts(numbers)]
        found += [tokenizer.texts_to_matrix(texts, x).round(9) for x in ("count", "freq", "tfidf")]
        found += [sequence.pad_sequences(numbers, 3, "int64", x, x, -1) for x in ("pre", "post")]
    series = sequence.TimeseriesGenerator(
        np.arange(20), np.arange(20), 4, 2, 3, 1, None, False, True, 2
    )
    found += [[series[at] for at in range(len(series))], sequence.make_sampling_table(5).round(9)]
    pairs = sequence.skipgrams([1, 0, 2, 3], 4, 2, 0, shuffle=False)
    return [*found, pairs, text.hashing_trick(texts[0], 9, "md5")]


def test_preprocessing_matches_keras():
    np.testing.assert_equal(preprocessed(keras), preprocessed(tf_keras))
