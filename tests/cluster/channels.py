"""Channels to a listener in this process. `test_hosts.py` runs this file inside a network namespace."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import struct
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import graphc as tf
from graphc.cluster import channel, collectives, connection, listener
from graphc.cluster.members import Address, Member, Membership
from graphc.cluster.server import claim
from graphc.cluster.task import Task
from graphc.ops.host.calls import HostError

pytestmark = pytest.mark.skipif(
    not os.environ.get("GRAPHC_TEST_ISOLATED"), reason="it listens only in a network namespace"
)
KEY = b"key"


class Echo(Task):
    def __init__(self):
        super().__init__(Membership(Member("ps", 0), {}), 1)
        self.awake, self.entered, self.left = (threading.Event() for _ in range(3))
        self.awake.set()

    def answer(self, *call):
        self.awake.wait()
        return super().answer(*call)

    def echo(self, value):
        return value

    def linger(self):
        self.entered.set()
        channel.readable([self._caller.channel], 60)
        self.left.set()


@pytest.fixture
def task():
    return Echo()


@pytest.fixture
def address(task):
    listener.Listener(found := claim(Address("127.0.0.1", 0)), KEY, task.answer)
    return found


@pytest.fixture
def client(address):
    return connection.Connection(address, KEY)


def test_arrays_arrive_as_they_were_sent(client):
    large = np.arange(3_000_003, dtype=np.float32).reshape(3, -1)
    frozen = large[0].astype(np.int16)
    frozen.flags.writeable = False
    sent = [large, large.T, large[:, ::2], frozen, large > 7, large[:0], np.array(1j), np.int8(3)]
    sent += [np.array([b"a", b""], object), large.astype(tf.bfloat16.as_numpy_dtype)]
    first = client.call("echo", sent)
    client.call("echo", [x * 0 for x in sent[:4]])  # It must not take over the first one's memory.
    for got, wanted in zip(first, sent, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
        assert got.flags.aligned


def test_another_token_is_refused(address):
    with pytest.raises(tf.errors.UnauthenticatedError, match="one token"):
        connection.Connection(address, b"other")


class Note:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def framed(data):
    return struct.pack("!i", len(data)) + data


def read_to_end(link):
    link.settimeout(20)
    with contextlib.suppress(ConnectionResetError):
        while link.recv(4096):
            pass


def test_nothing_is_unpickled_before_the_challenge(address, client, tmp_path):
    note = pickle.dumps(Note(str(tmp_path / "x")))
    for data in (framed(note) * 2, b"GET / HTTP/1.1\r\n\r\n", struct.pack("!iQ", -1, 2**60)):
        with socket.create_connection(address) as link:
            link.sendall(data)
            read_to_end(link)
    assert client.call("echo", 1) == 1 and not any(tmp_path.iterdir())


def test_a_client_unpickles_nothing_from_another_kind_of_server(tmp_path):
    def greet():
        with port.accept()[0] as link:
            link.sendall(framed(pickle.dumps(Note(str(tmp_path / "x")))) * 3)
            read_to_end(link)

    with socket.create_server(("127.0.0.1", 0)) as port:
        threading.Thread(target=greet).start()
        with pytest.raises((tf.errors.UnavailableError, tf.errors.UnauthenticatedError)):
            connection.Connection(Address(*port.getsockname()), KEY)
    assert not any(tmp_path.iterdir())


def test_idle_peers_keep_no_one_out(address, monkeypatch):
    monkeypatch.setattr(listener, "MAX_STRANGERS", 3)
    with contextlib.ExitStack() as stack:
        idle = []
        for _ in range(6):
            idle.append(stack.enter_context(socket.create_connection(address)))
            assert idle[-1].recv(1)
        assert connection.Connection(address, KEY).call("echo", 1) == 1
        read_to_end(idle[0])


def test_a_silent_server_is_unavailable(task, address, monkeypatch):
    for module in (connection, channel):
        monkeypatch.setattr(module, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(connection, "_HEARTBEAT_SECONDS", 0.1)
    client = connection.Connection(address, KEY)
    task.awake.clear()
    with pytest.raises(tf.errors.UnavailableError, match="silent"):
        client.call("echo", 1)
    mute = socket.create_server(("127.0.0.1", 0))
    with mute, pytest.raises(tf.errors.UnavailableError, match="silent"):
        connection.Connection(Address(*mute.getsockname()), KEY)


def test_ctrl_c_ends_a_call_at_both_ends(task, client):
    def interrupt():
        task.entered.wait()
        os.kill(os.getpid(), signal.SIGINT)

    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        client.call("linger")
    signal.signal(signal.SIGINT, outer)
    assert task.left.wait(20) and client.call("echo", 2) == 2


def test_threads_and_forked_children_get_their_own_answers(address, client, monkeypatch):
    def talk(n):
        return all(client.call("echo", (n, x)) == (n, x) for x in range(200))

    monkeypatch.setitem(connection._open, address, client)
    if not (child := os.fork()):
        try:
            os._exit(not talk(-1))
        finally:
            os._exit(1)
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(talk, range(3)))
    assert os.waitpid(child, 0)[1] == 0


def test_another_python_is_refused(task, address):
    task.python = lambda: "Python 3.0"
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"runs Python 3\.0"):
        connection.Connection(address, KEY)


def sum_round_ring(address, rank):
    try:
        return collectives.ring_of((str(address),) * 3, rank).sum(np.arange(3) * rank).tolist()
    except HostError as error:
        return error.code


def test_a_ring_admits_only_workers_that_say_what_they_posted(task, address, monkeypatch):
    def outcomes():
        # Gloo keeps the GIL while it connects, so threads will not do.
        with ProcessPoolExecutor(3, multiprocessing.get_context("fork")) as workers:
            return list(workers.map(sum_round_ring, [address] * 3, range(3)))

    monkeypatch.setenv("GRAPHC_CLUSTER_WAIT_SECS", "20")
    monkeypatch.setattr(connection, "cluster_key", lambda: KEY)
    monkeypatch.setitem(collectives.STARTED, address, SimpleNamespace(check=lambda: None))
    assert outcomes() == [[0, 3, 6]] * 3
    post = task.post
    task.post = lambda key, x: post(key, ~x if key.endswith("passwords/1") else x)
    codes = set(outcomes())
    assert "UNAUTHENTICATED" in codes and codes <= {"UNAUTHENTICATED", "UNAVAILABLE"}
