"""Cluster specs, device setters, and how steps are cut. Nothing here starts a server."""

import json

import pytest

import graphc as tf
from graphc.cluster.members import Member, Membership
from graphc.cluster.partition import Partition
from graphc.cluster.placing import Places
from graphc.graph.plan import Plan

WORKER, PS0, PS1 = Member("worker", 0), Member("ps", 0), Member("ps", 1)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as made:
        yield made


def cut(target, fed=()):
    places = Places(Membership(WORKER, dict.fromkeys([WORKER, PS0, PS1], "")), True, False)
    return Partition(Plan(target.graph, [], [target], fed), places)


def test_cluster_spec():
    spec = tf.train.ClusterSpec({"worker": ["a:1", "b:2"], "ps": {2: "c:3"}})
    assert spec.as_dict() == {"worker": ["a:1", "b:2"], "ps": {2: "c:3"}}
    assert spec.job_tasks("ps") == [None, None, "c:3"] and spec.num_tasks("ps") == 1
    assert tf.train.ClusterSpec(spec.as_cluster_def()) == spec != tf.train.ClusterSpec({})
    with pytest.raises(ValueError, match="No task with index 0"):
        spec.task_address("ps", 0)
    with pytest.raises(TypeError, match="list of addresses"):
        tf.train.ClusterSpec({"ps": "a:1"})
    with pytest.raises(ValueError, match="explicit `job_name`"):
        tf.train.Server(spec)
    with pytest.raises(tf.errors.InvalidArgumentError, match="host:port"):
        tf.train.Server({"ps": ["localhost"]})
    with pytest.raises(tf.errors.NotFoundError, match="grpc://host:port"):
        tf.Session("localhost:2222")


def test_tf_config(monkeypatch):
    cluster = {"chief": ["a:1"], "worker": ["b:2", "c:3"]}
    given = {"cluster": cluster, "task": {"type": "worker", "index": "1"}, "rpc_layer": "grpc"}
    monkeypatch.setenv("TF_CONFIG", json.dumps(given))
    resolver = tf.contrib.cluster_resolver.TFConfigClusterResolver()
    assert resolver.cluster_spec().as_dict() == cluster
    assert [resolver.master(), resolver.master("chief", 0)] == ["grpc://c:3", "grpc://a:1"]
    monkeypatch.setenv("TF_CONFIG", "{'cluster': 1}")
    with pytest.raises(ValueError, match="TF_CONFIG"):
        tf.distribute.experimental.MultiWorkerMirroredStrategy()


def test_variables_are_dealt_out_and_slots_follow_them():
    assert tf.train.replica_device_setter(cluster={"worker": ["a:1"]}) is None
    with tf.device(tf.train.replica_device_setter(2, worker_device="/job:worker/task:3")):
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        with tf.device("/job:other/cpu:0"):
            c = tf.Variable(3.0)
        loss, optimizer = a * b, tf.train.AdamOptimizer()
        optimizer.minimize(loss)
    devices = ["/job:ps/task:0", "/job:ps/task:1", "/job:other/device:CPU:0", "/job:worker/task:3"]
    assert [x.device for x in (a, b, c, loss)] == devices
    assert optimizer.get_slot(b, "m").device == b.device


def test_a_training_step_is_one_read_one_fused_part_and_one_update():
    with tf.device(tf.train.replica_device_setter(1)):
        x = tf.placeholder(tf.float32, [None, 3])
        loss = tf.reduce_sum(tf.layers.dense(tf.layers.dense(x / 255, 4, tf.nn.relu), 1))
        train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    assert [[x.place for x in wave] for wave in cut(train, [x]).waves()] == [[PS0], [None], [PS0]]


@pytest.mark.parametrize("optimizer", [tf.train.AdagradOptimizer, tf.train.AdamOptimizer])
def test_only_the_rows_of_a_table_travel(optimizer):
    with tf.device(tf.train.replica_device_setter(1)):
        table, ids = tf.get_variable("table", [1000, 8]), tf.placeholder(tf.int32, [4])
        train = optimizer(0.1).minimize(tf.reduce_sum(tf.nn.embedding_lookup(table, ids) ** 2))
    for step in (cut(train, [ids]), cut(tf.global_variables_initializer())):
        sent = [x for part in step.parts.values() for x in part.gives]
        assert all(x.shape.num_elements() <= 32 for x in sent), sent


def test_a_loop_cannot_update_variables_on_two_servers():
    with tf.device(tf.train.replica_device_setter(2)):
        a, b = tf.Variable(0, name="a"), tf.Variable(0, name="b")
        loop = tf.while_loop(lambda n: n < 3, lambda n: n + a.assign_add(1) + b.assign_add(1), [0])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a on /job:ps.*task:0 and b on"):
        cut(loop.op)
