import os
import re

import numpy as np
import pytest

import graphc as tf
from tests.export.tools import HERE, STRICT, assorted, batch, classifier, needs, normal, run

pytestmark = needs("cc")


@needs("c++")
def test_threads_train_and_predict_in_exactly_sized_buffers(sess, tmp_path):
    functions, shapes = classifier(sess)
    tf.export_library(functions, tmp_path, shapes=shapes)
    x = tf.placeholder(tf.float32, [])
    tf.compile(x * 2 + 1, x).export(tmp_path, "other")
    images, labels = batch(1001)
    images.tofile(tmp_path / "images")
    labels.tofile(tmp_path / "labels")
    expected = {}
    for n in (1, 7, 300, 301, 1000, 1001):
        functions["init"]()
        for _ in range(5):
            functions["train_step"](images[:n], labels[:n])
        expected[n] = functions["predict"](images[:n])
    for compiler, libraries in [
        (["cc", "-std=c99"], ["libnet.a", "libother.a"]),
        (["c++", "-std=c++11", "-xc++"], ["-xnone", "libnet.so", "libother.so", "-Wl,-rpath,."]),
    ]:
        flags = [*STRICT, "-fsanitize=address", "-I.", "-pthread", "-o", "main"]
        run(*compiler, *flags, HERE / "threads.c", *libraries, cwd=tmp_path)
        assert re.search(r"label.*\n.*defined at tools\.py:\d+", run("./main", cwd=tmp_path))
        for n, chances in expected.items():
            found = np.fromfile(path := tmp_path / f"chances{n}", np.float32)
            np.testing.assert_allclose(found, chances.ravel(), atol=1e-4)
            path.unlink()


@pytest.mark.parametrize("weights", ["embedded", "file"])
def test_the_example_builds_and_runs(sess, tmp_path, weights):
    x, flag = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.bool, [])
    outputs = [tf.identity(x @ normal(3, 4) + 1.5, "y"), tf.where(x < 1), ~flag]
    tf.compile(outputs, [x, flag]).export(tmp_path, weights=weights, target="native")
    flags = ["-std=c99", *STRICT, "-fsanitize=address"]
    run("cc", *flags, "net_example.c", "libnet.a", "-o", "main", cwd=tmp_path)
    assert "out_y[0] = 1.5" in run("./main", cwd=tmp_path)


@needs("c++")
def test_graph_names_become_safe_c_names(tmp_path):
    names = ["int", "class", "a/b", "a.b", "a_b", "9", "context", "capacity", "linux", "."]
    inputs = [tf.placeholder(tf.float32, [None], name=name) for name in names]
    tf.compile([tf.add_n(inputs, "NULL"), *inputs], inputs).export(tmp_path, target="native")
    run("c++", *STRICT, "-xc++", "net_example.c", "-xnone", "libnet.a", "-o", "main", cwd=tmp_path)
    assert "out_NULL[0] = 0" in run("./main", cwd=tmp_path)


@needs("cmake", "pkg-config")
def test_cmake_and_pkg_config_find_it(tmp_path):
    tf.compile(tf.constant(3.0) * 2).export(library := tmp_path / "library", target="native")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(user C)\nfind_package(net REQUIRED)\n"
        "add_executable(first main.c)\ntarget_link_libraries(first net::net)\n"
        "add_executable(second main.c)\ntarget_link_libraries(second net::shared)\n"
    )
    (library / "net_example.c").rename(tmp_path / "main.c")
    run("cmake", f"-DCMAKE_PREFIX_PATH={library}", ".", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    environment = os.environ | {"PKG_CONFIG_PATH": str(library)}
    flags = run("pkg-config", "--cflags", "--libs", "net", env=environment).split()
    run("cc", "main.c", *flags, "-o", "third", cwd=tmp_path)
    assert all("= 6" in run(tmp_path / name) for name in ("first", "second", "third"))


@needs("rustc")
def test_rust_calls_it(tmp_path):
    x = tf.placeholder(tf.float32, [None])
    tf.compile(tf.reduce_sum(x), x).export(tmp_path)
    run("rustc", HERE / "sum.rs", "-L.", "-o", "main", cwd=tmp_path)
    assert run("./main", cwd=tmp_path) == "6\n"


@needs("nm")
def test_the_code_calls_no_allocator_and_no_libm(sess, tmp_path):
    assorted(sess)[0].export(tmp_path)
    listed = run("nm", "--dynamic", "--undefined-only", tmp_path / "libnet.so")
    names = set(re.findall(r" U (\w+)", listed))
    assert {x for x in names if not x.startswith("pthread_")} <= {"memcpy", "sched_yield"}


def test_a_small_classifier_is_small(sess, tmp_path):
    functions, _ = classifier(sess)
    functions["predict"].export(tmp_path, target="native", weights="file")
    assert (tmp_path / "libnet.a").stat().st_size < 50_000
