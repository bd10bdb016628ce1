import gc
import shutil
import signal
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphc as tf
from graphc.cli import main
from graphc.formats.saved_models import SavedModel
from graphc.graph.variant import Variant
from graphc.runtime.library import Library
from graphc.serving.options import Options
from graphc.serving.repository import Repository, config_of_one, read_config
from tests.serving.servers import call, eventually, save, scaling, serving


@pytest.fixture
def add(tmp_path):
    """Puts a version in place, which multiplies by its own number."""
    (tmp_path / "m").mkdir()
    return lambda n: save(tmp_path / "new", scaling(n)).rename(tmp_path / "m" / str(n))


@pytest.fixture
def repository():
    return Repository(Options())


def settle(repository):
    repository.poll()
    repository.poll()
    repository.free_retired()
    statuses = repository.models["m"].statuses.items()
    return {n: x.state + " with an error" * bool(x.code) for n, x in statuses}


def test_swaps_lose_no_request_and_free_the_old_versions(tmp_path, add):
    add(1)
    with serving(tmp_path / "m") as client, ThreadPoolExecutor(3) as threads:
        done = threading.Event()

        def ask():
            seen = []
            while not done.wait(0.002):
                seen += client.predict("m", instances=[1])
            return seen

        askers, counts, graphs = [threads.submit(ask) for _ in range(3)], [], []
        try:
            for version in range(2, 6):
                graphs.append(weakref.ref(client.server.repository.find("m").session.graph))
                add(version)
                eventually(lambda old=version - 1: client.states("m")[old] == "END")
                assert client.predict("m", instances=[1]) == [version]
                counts.append(sum(type(x) is Library for x in gc.get_objects()))
        finally:
            done.set()
        for asker in askers:
            assert asker.result() == sorted(asker.result())
    assert not any(graph() for graph in graphs) and counts[-1] <= counts[0]


def test_a_half_copied_version_shows_and_loads_once_it_is_whole(tmp_path, add, repository):
    add(1)
    repository.configure(config_of_one("m", tmp_path / "m"))
    (data,) = add(2).glob("variables/*.data*")
    whole = data.read_bytes()
    data.write_bytes(whole[:2])
    repository.poll()
    assert repository.models["m"].statuses[2].state == "START"
    assert settle(repository) == {1: "AVAILABLE", 2: "END with an error"}
    assert "variables" in repository.status("m", 2).model_version_status[0].status.error_message
    assert repository.find("m").version == 1
    data.write_bytes(whole)
    assert settle(repository) == {1: "END", 2: "AVAILABLE"}


def test_a_version_stays_while_a_request_holds_it(tmp_path, add, repository):
    add(1)
    repository.configure(config_of_one("m", tmp_path / "m"))
    held = repository.find("m")
    add(2)
    assert settle(repository) == {1: "UNLOADING", 2: "AVAILABLE"}
    del held
    assert settle(repository) == {1: "END", 2: "AVAILABLE"}


def test_removing_versions_rolls_back_but_never_to_nothing(tmp_path, add, repository):
    add(1), add(2)
    (add(3) / "saved_model.pb").write_bytes(b"\x01broken")
    repository.configure(config_of_one("m", tmp_path / "m"))
    assert settle(repository) == {2: "AVAILABLE", 3: "END with an error"}
    shutil.rmtree(tmp_path / "m" / "2")
    assert settle(repository) == {1: "AVAILABLE", 2: "END", 3: "END with an error"}
    shutil.rmtree(tmp_path / "m")
    assert settle(repository)[1] == "AVAILABLE"


def test_a_file_that_is_replaced_is_loaded_again(tmp_path):
    def write(factor):
        with tf.Graph().as_default() as graph:
            tf.placeholder(tf.float32, [None]) * factor
        tf.train.write_graph(graph, str(tmp_path), "model.pb", as_text=False)

    write(2)
    with serving(tmp_path / "model.pb") as client:
        (tmp_path / "model.pb").write_bytes(b"\x01broken")
        eventually(lambda: client("m")[1]["model_version_status"][0]["status"]["error_message"])
        assert client.predict("m", inputs=[1]) == [2]
        write(3)
        eventually(lambda: client.predict("m", inputs=[1]) == [3])


def test_policies_and_labels_follow_the_config_file(tmp_path, add):
    def configure(policy, stable):
        (tmp_path / "draft").write_text(f"""model_config_list {{ config {{
            name: 'm' base_path: '{tmp_path}/m' model_platform: 'tensorflow'
            model_version_policy {{ {policy} }} version_labels {{ key: 'stable' value: {stable} }}
        }} }}""")
        return (tmp_path / "draft").rename(tmp_path / "config")

    def available():
        return [n for n, state in client.states("m").items() if state == "AVAILABLE"]

    add(1), add(2), add(3)
    path = configure("specific { versions: 1 versions: 2 }", 1)
    options = {"model_config_file": path, "model_config_file_poll_wait_seconds": 0.02}
    with serving(read_config(path), **options) as client:
        assert [client.predict(x, inputs=[1]) for x in ("m", "m/labels/stable")] == [[2], [1]]
        configure("latest { num_versions: 2 }", 2)
        eventually(lambda: available() == [3, 2])
        assert client.predict("m/labels/stable", inputs=[1]) == [2]
        # A label keeps its version until the one that it moves to is there.
        configure("specific { versions: 1 }", 9)
        eventually(lambda: available() == [2, 1])
        assert client.predict("m/labels/stable", inputs=[1]) == [2]
        configure("all {}", 3)
        eventually(lambda: client.predict("m/labels/stable", inputs=[1]) == [3])
        eventually(lambda: available() == [3, 2, 1])


def test_an_empty_folder_is_not_ready_until_a_version_comes(tmp_path, add):
    with serving(tmp_path / "m") as client:
        assert call(client.port, "/readyz")[0] == 503 and client("m:predict", {})[0] == 404
        add(1)
        eventually(lambda: call(client.port, "/readyz")[0] == 200)


def test_a_model_that_touches_files_is_refused(tmp_path, repository):
    def build():
        name = tf.placeholder(tf.string, [])
        return {"name": name}, {"text": tf.read_file(name)}

    with pytest.raises(tf.errors.PermissionDeniedError, match="allow-files"):
        repository.configure(config_of_one("m", save(tmp_path / "m", build)))


@pytest.mark.parametrize("words", [[], ["a", "--model_base_path=b"], ["a", "--port=8501"]])
def test_flags_that_do_not_fit_together(words, capsys):
    assert main(["serve", *words]) == 1
    assert "graphc: error" in capsys.readouterr().err


def test_the_command_answers_what_is_under_way_at_sigterm(tmp_path, add):
    add(2)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = [f"--model_base_path={tmp_path}/m", "--model_name=m", "--enable_batching=true"]
    for name, text in [
        (
            "batching_parameters_file",
            "max_batch_size { value: 8 } batch_timeout_micros { value: 0 }",
        ),
        ("monitoring_config_file", 'prometheus_config { enable: true, path: "/metrics" }'),
    ]:
        (tmp_path / name).write_text(text)
        flags.append(f"--{name}={tmp_path / name}")
    command = [
        sys.executable,
        "-m",
        "graphc.cli",
        "serve",
        *flags,
        "--port=0",
        f"--rest_api_port={port}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in process.stderr)
            assert "graphc_queued_requests" in call(port, "/metrics")[1]
            with socket.create_connection(("127.0.0.1", port)) as link:
                head = "POST /v1/models/m:predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                link.sendall(f"{head}Content-Length: 14\r\n\r\n".encode())
                assert b"100 Continue" in link.recv(1000)
                process.send_signal(signal.SIGTERM)
                assert any("finishing" in line for line in process.stderr)
                link.sendall(b'{"inputs":[4]}')
                assert link.makefile("rb").read().endswith(b'{"outputs":[8.0]}')
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_graph_is_served_between_the_tensors_that_are_named(tmp_path, monkeypatch):
    image = tf.identity(tf.placeholder(tf.float32), name="image")
    tf.identity(tf.nn.max_pool(image, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), name="pooled") + 1
    path = tf.train.write_graph(image.graph, str(tmp_path), "model.pb", as_text=False)
    with serving(path, inputs=["image"], outputs=["pooled"]) as client:
        monkeypatch.delattr(Variant, "__init__")
        assert client.predict("m", inputs={"image": [[[[1], [4]], [[2], [3]]]]}) == [[[[4]]]]


def test_other_files_beside_a_model_do_not_reload_it(tmp_path, repository):
    repository.configure(config_of_one("m", save(tmp_path / "m", scaling(2))))
    first = repository.find("m")
    (tmp_path / "m" / "server.log").write_text("loaded")
    assert settle(repository) == {1: "AVAILABLE"} and repository.find("m") is first


def test_a_step_whose_rank_depends_on_values_is_warmed_by_running(tmp_path, monkeypatch):
    def build():
        x = tf.placeholder(tf.float32, [None, 1])
        return {"x": x}, {"y": tf.reduce_sum(x, tf.cast(x[0, 0] > 9, tf.int32) * 0 + 1) + 1}

    with serving(save(tmp_path / "m", build)) as client:
        monkeypatch.delattr(Variant, "__init__")
        assert client.predict("m", inputs=[[1]] * 7) == [2] * 7


def test_an_input_with_a_default_may_be_left_out(tmp_path):
    file = save(tmp_path / "m", scaling(2)) / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    signature.defaults["x"].CopyFrom(tf.make_tensor_proto([4.0]))
    file.write_bytes(saved.SerializeToString())
    with serving(tmp_path / "m") as client:
        assert [client.predict("m", inputs=x) for x in ({}, {"x": [1]})] == [[8], [2]]
