"""`tf.train.QueueRunner`: threads that keep a queue filled."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import errors, waiting
from graphc.graph.collections import GraphKeys
from graphc.graph.graph import get_default_graph, get_default_session
from graphc.graph.session import Session
from graphc.graph.tensor import Operation
from graphc.ops.data.filling import filler_for
from graphc.tf.train.coordinator import Coordinator


class QueueRunner:
    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: Any = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        endings = queue_closed_exception_types
        if (saved := queue_runner_def) is not None:
            if queue or enqueue_ops:
                raise ValueError("queue_runner_def and queue are mutually exclusive.")
            names = [saved.queue_name, saved.close_op_name, saved.cancel_op_name]
            prefix = f"{import_scope}/" if import_scope else ""
            queue, close_op, cancel_op, *enqueue_ops = (
                get_default_graph().as_graph_element(prefix + name)
                for name in (*names, *saved.enqueue_op_name)
            )
            codes = saved.queue_closed_exception_types
            endings = tuple(map(errors.exception_type_from_error_code, codes)) or None
        if not queue or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        endings = (errors.OutOfRangeError,) if endings is None else endings
        if not isinstance(endings, tuple) or not all(
            issubclass(x, errors.OpError) for x in endings
        ):
            raise TypeError(f"queue_closed_exception_types must be a tuple of tf.errors: {endings}")
        self.queue, self.enqueue_ops = queue, list(enqueue_ops)
        self.queue_closed_exception_types = endings
        self.close_op = close_op or queue.close()
        self.cancel_op = cancel_op or queue.close(cancel_pending_enqueues=True)
        # What stopped the threads that had no coordinator to tell.
        self.exceptions_raised: list[Exception] = []
        self._lock = threading.Lock()
        self._running: weakref.WeakKeyDictionary[Session, int] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        return self.queue.name

    def create_threads(
        self,
        sess: Session,
        coord: Coordinator | None = None,
        daemon: bool = False,
        start: bool = False,
    ) -> list[threading.Thread]:
        """One for each enqueue op, and one that closes the queue when `coord` stops."""
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess], self.exceptions_raised = len(self.enqueue_ops), []
        jobs: list[Any] = [(self._fill, (sess, op, coord)) for op in self.enqueue_ops]
        jobs += [(self._cancel_on_stop, (sess, coord))] if coord else []
        name = f"QueueRunnerThread-{self.name}"
        threads = [threading.Thread(None, job, name, args, daemon=daemon) for job, args in jobs]
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _action(self, sess: Session, enqueue_op: Any) -> Callable[[], object]:
        """What a thread repeats. Where it can, that enqueues many elements at once."""
        filler = None
        if (
            isinstance(enqueue_op, Operation)
            and type(sess).run is Session.run
            and not sess.sess_str
        ):
            plan = sess.step_for([], [enqueue_op], []).plan
            filler = sess.store.shared_object(plan, lambda: filler_for(plan, sess.store))
        if filler is None:
            return lambda: sess.run(enqueue_op)
        threads, rivals = self.enqueue_ops.count(enqueue_op), len(set(map(id, self.enqueue_ops)))

        def fill() -> None:
            with waiting.time_limit(sess.timeout):
                filler(threads, rivals)

        return fill

    def _fill(self, sess: Session, enqueue_op: Any, coord: Coordinator | None) -> None:
        try:
            with contextlib.suppress(*self.queue_closed_exception_types):
                action = self._action(sess, enqueue_op)
                while not (sess._closed or (coord and coord.should_stop())):
                    action()
        except Exception as error:
            if sess._closed:
                return
            if coord is None:
                self.exceptions_raised.append(error)
                raise
            coord.request_stop(error)
        finally:
            with self._lock:
                self._running[sess] = others = self._running[sess] - 1
            if not others:  # Even after a failure, or consumers would wait for ever.
                _run_unless_closed(sess, self.close_op)

    def _cancel_on_stop(self, sess: Session, coord: Coordinator) -> None:
        while not (coord.wait_for_stop(1) or sess._closed):
            pass
        _run_unless_closed(sess, self.cancel_op)

    def to_proto(self, export_scope: str | None = None) -> Any:
        from graphc.formats.input_protos import QueueRunnerDef

        if export_scope and not self.name.startswith(export_scope):
            return None
        queue, close, cancel, *enqueues = (
            x.name.removeprefix(f"{export_scope}/" if export_scope else "")
            for x in (self.queue, self.close_op, self.cancel_op, *self.enqueue_ops)
        )
        return QueueRunnerDef(
            queue_name=queue,
            enqueue_op_name=enqueues,
            close_op_name=close,
            cancel_op_name=cancel,
            queue_closed_exception_types=[x.code for x in self.queue_closed_exception_types],
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


def _run_unless_closed(sess: Session, op: Any) -> None:
    try:
        sess.run(op)
    except (errors.AbortedError, errors.UnavailableError):
        pass  # The queue has gone with its server.
    except (RuntimeError, errors.OpError):
        if not sess._closed:
            raise


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    get_default_graph().add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    sess = sess or get_default_session()
    if sess is None:
        raise ValueError(
            "Cannot start queue runners: pass `sess`, or use `with sess.as_default()`."
        )
    if type(sess).__name__ in ("MonitoredSession", "SingularMonitoredSession"):
        return []  # It has started them itself.
    if not isinstance(sess, Session):
        raise TypeError(f"sess must be a `tf.Session` object, not {type(sess)}")
    runners = sess.graph.get_collection(collection)
    return [thread for x in runners for thread in x.create_threads(sess, coord, daemon, start)]
