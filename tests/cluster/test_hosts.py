"""Clusters of processes, each on a host of its own. `make test-all` runs the slow ones."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import graphc as tf
from examples import digits_cluster
from graphc.cluster.settings import SERVER_ENVIRONMENT
from tests.cluster.hosts import finish, hosts, why_unavailable

slow = pytest.mark.skipif(not os.environ.get("GRAPHC_TEST_SLOW"), reason="in make test-all")


@pytest.fixture
def network():
    pytest.importorskip("grpc")
    if reason := why_unavailable():
        pytest.skip(reason)
    with hosts(3) as made:
        yield made


def config(cluster, job, index):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


def read_until(process, start):
    return next(line for line in process.stdout if line.startswith(start))


class Training:
    """The example, with its parameter server on host 2."""

    def __init__(self, network, folder):
        addresses = [f"{x}:2222" for x in network.addresses]
        self.network, self.folder = network, folder
        self.cluster = {"worker": addresses[:2], "ps": addresses[2:]}
        self.processes = [None] * 3
        for host in range(3):
            self.start(host)

    def start(self, host):
        task = config(self.cluster, *(("ps", 0) if host == 2 else ("worker", host)))
        self.processes[host] = self.network.start(
            host, "examples/digits_cluster.py", self.folder, TF_CONFIG=task
        )

    def check_against_one_process(self):
        for worker in self.processes[:2]:
            finish(worker)
        digits = load_digits()
        with tf.Session(graph=tf.Graph()) as sess:
            images, labels, loss = digits_cluster.classifier()
            train = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
            sess.run(tf.global_variables_initializer())
            for step in range(digits_cluster.STEPS):
                x, y = digits_cluster.batch(digits, step, 2)
                last, _ = sess.run([loss, train], {images: x, labels: y})
            assert last < 0.3
            for x in tf.trainable_variables():
                found = tf.train.load_variable(str(self.folder), x.op.name)
                np.testing.assert_allclose(found, sess.run(x), atol=1e-4)


READ_STEP = """
import sys, graphc as tf
try:
    print(tf.Session(sys.argv[1]).run(tf.train.get_or_create_global_step()))
except tf.errors.OpError as error:
    print(type(error).__name__)
"""


def test_synchronous_training_survives_a_killed_worker(network, tmp_path):
    training = Training(network, tmp_path)
    read_until(training.processes[1], "step 15:")
    network.power_off(1)
    training.start(1)
    training.check_against_one_process()
    assert [x for x in network.listening(2) if "127.0.0.1" not in x] == ["10.77.0.3:2222"]
    target = f"grpc://{training.cluster['ps'][0]}"
    known = network.start(0, "-c", READ_STEP, target)
    unknown = network.start(1, "-c", READ_STEP, target, RAY_AUTH_TOKEN="another")
    assert [finish(known), finish(unknown)] == ["60\n", "UnauthenticatedError\n"]


@slow
@pytest.mark.parametrize("host", [0, 2], ids=["chief", "ps"])
def test_training_restarts_from_a_checkpoint(network, tmp_path, host):
    training = Training(network, tmp_path)
    read_until(training.processes[1], "step 25:")
    network.power_off(host)
    training.start(host)
    training.check_against_one_process()


@slow
@pytest.mark.parametrize("host, end", [(1, "power_off"), (2, "power_off"), (2, "unplug")])
def test_a_task_that_stays_away_is_an_error(network, tmp_path, capfd, host, end):
    network.environment["GRAPHC_CLUSTER_WAIT_SECS"] = "60"
    training = Training(network, tmp_path)
    read_until(training.processes[0], "step 5:")
    getattr(network, end)(host)
    training.processes[0].communicate(timeout=300)
    assert training.processes[0].returncode == 1
    assert "DeadlineExceededError" in capfd.readouterr().err


LOCAL_SERVER = """
import graphc as tf
server = tf.train.Server.create_local_server()
step = tf.train.get_or_create_global_step()
with tf.Session(server.target) as sess:
    sess.run(step.assign(7))
print(server.target)
input()
"""


@slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_server_keeps_to_loopback(network, tmp_path):
    del network.environment["RAY_AUTH_TOKEN"]
    network.environment["HOME"] = str(tmp_path)
    trace = f"strace -f --seccomp-bpf -qq -e trace=connect,sendto -o {tmp_path / 'trace'}"
    first = network.start(0, "-c", LOCAL_SERVER, under=trace.split())
    assert network.run(0, "-c", READ_STEP, read_until(first, "grpc").strip()) == "7\n"
    listening = network.listening(0)
    assert listening and all("127.0.0.1" in x for x in listening)
    first.communicate("\n")
    contacted = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    assert {x.removeprefix("::ffff:") for x in contacted} == {"127.0.0.1"}
    assert network.listening(0) == []


@slow
def test_a_server_joins_the_ray_that_it_is_given(network):
    node = (
        "from graphc.cluster import host\nwith host._own_node() as x: input(x['address'] + '\\n')"
    )
    given = network.start(0, "-c", node, RAY_AUTH_MODE="token", **SERVER_ENVIRONMENT)
    address = read_until(given, "127.").strip()
    first = network.start(0, "-c", LOCAL_SERVER, RAY_ADDRESS=address)
    assert network.run(0, "-c", READ_STEP, read_until(first, "grpc").strip()) == "7\n"
    assert len(list(Path(network.folder).glob("ray*/session_latest"))) == 1


ESTIMATOR = """
import sys, graphc as tf
def rows():
    return tf.data.Dataset.from_tensors(({"x": [[1.0], [-1.0]]}, [[3.0], [-1.0]])).repeat()
strategy = getattr(tf.distribute.experimental, sys.argv[2], lambda: None)()
config = tf.estimator.RunConfig(sys.argv[1], train_distribute=strategy)
model = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")], config=config)
tf.estimator.train_and_evaluate(model, tf.estimator.TrainSpec(rows, 200), tf.estimator.EvalSpec(rows))
"""


@slow
@pytest.mark.parametrize("strategy", ["none", "ParameterServerStrategy"])
def test_an_estimator_trains_on_a_parameter_server(network, tmp_path, strategy):
    cluster = {
        job: [f"{x}:2222"] for job, x in zip(["chief", "ps"], network.addresses, strict=False)
    }
    network.start(1, "-c", ESTIMATOR, tmp_path, strategy, TF_CONFIG=config(cluster, "ps", 0))
    network.run(0, "-c", ESTIMATOR, tmp_path, strategy, TF_CONFIG=config(cluster, "chief", 0))
    assert network.run(2, "-c", READ_STEP, f"grpc://{cluster['ps'][0]}") == "200\n"
    slope = tf.train.load_variable(str(tmp_path), "linear/linear_model/x/weights")
    np.testing.assert_allclose(slope, [[2]], atol=0.1)


@pytest.mark.parametrize("name", ["channels", "sessions"])
def test_in_one_host(network, name):
    arguments = f"-m pytest -q -p no:cacheprovider tests/cluster/{name}.py"
    assert "skipped" not in network.run(0, *arguments.split(), GRAPHC_TEST_ISOLATED="1")


def test_workers_of_a_strategy_match_one_process(network, tmp_path):
    cluster = {"worker": [f"{x}:2222" for x in network.addresses[:2]]}
    program = "tests/cluster/mirrored.py"
    workers = [
        network.start(x, program, tmp_path / "both", TF_CONFIG=config(cluster, "worker", x))
        for x in (0, 1)
    ]
    alone = json.loads(network.run(2, program, tmp_path / "alone"))
    for worker in workers:
        found = json.loads(read_until(worker, "{"))
        for name, wanted in alone.items():
            np.testing.assert_allclose(found[name], wanted, rtol=1e-4, atol=1e-5, err_msg=name)
    network.power_off(1)
    assert finish(workers[0]) == "UnavailableError\n"
