"""`tf.test.TestCase`."""

from __future__ import annotations

import contextlib
import functools
import random
import re
import tempfile
import unittest
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock as mock

import numpy as np
from absl.testing import absltest

from graphc.graph import errors, structure
from graphc.graph import graph as graphs
from graphc.graph.scopes import merge_devices
from graphc.graph.session import Session
from graphc.tf.basic import is_tensor

_SEED = 87654321  # TensorFlow's, so that tests see the numbers that they were written against.


def main(argv: list[str] | None = None) -> None:
    absltest.main(**({} if argv is None else {"argv": argv}))


@functools.cache
def _process_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def get_temp_dir() -> str:
    return _process_folder().name


def assert_equal_graph_def(
    actual: Any, expected: Any, checkpoint_v2: bool = False, hash_table_shared_name: bool = False
) -> None:
    """The order of the nodes does not matter. graphc puts no random names in a graph to strip."""
    got, want = ({node.name: node for node in x.node} for x in (actual, expected))
    for name in sorted(got.keys() | want.keys()):
        if got.get(name) != want.get(name):
            raise AssertionError(f"node {name!r} is {got.get(name)}, and not {want.get(name)}")


def _comparing_all(relation: Any) -> Any:
    def method(self: TestCase, a: Any, comparison_target: Any) -> None:
        values = self._array(a)
        self.assertTrue(
            relation(values, comparison_target).all(),
            f"not all of {values} are {relation.__name__} {comparison_target}",
        )

    return method


class TestCase(absltest.TestCase):
    _cached_session: Session | None = None
    _folder: str | None = None
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex
    assertEquals = unittest.TestCase.assertEqual

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        graphs.defaults.graphs.clear()
        graphs.reset_default_graph()
        graphs.get_default_graph().seed = _SEED

    def get_temp_dir(self) -> str:
        self._folder = self._folder or tempfile.mkdtemp(dir=get_temp_dir())
        return self._folder

    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Session:
        return Session(graph=graph, config=config)

    @contextlib.contextmanager
    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[Session]:
        """One session for the whole test, so variables keep their values between blocks."""
        if self._cached_session is None:
            self._cached_session = self.session(graph, config)
            self.addCleanup(self._cached_session.close)
        elif graph not in (None, self._cached_session.graph):
            raise ValueError("The cached session was made for another graph. Use self.session().")
        with self._cached_session.graph.as_default(), self._cached_session.as_default() as session:
            yield session

    def test_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        if self._testMethodName == "test_session":
            self.skipTest("Not a test.")
        return self.cached_session(None, config) if graph is None else self.session(graph, config)

    def evaluate(self, tensors: Any) -> Any:
        default = graphs.get_default_session()
        with contextlib.nullcontext(default) if default else self.cached_session() as session:
            return session.run(tensors)

    def _array(self, value: Any) -> Any:
        return np.asarray(
            structure.map_structure(lambda x: self.evaluate(x) if is_tensor(x) else x, value)
        )

    def _pairs(self, a: Any, b: Any, msg: Any) -> Iterator[tuple[Any, Any]]:
        """Arrays of equal shapes, from two structures that may be ragged or hold dicts."""
        a, b = (
            x._asdict() if hasattr(x, "_asdict") and isinstance(y, Mapping) else x
            for x, y in ((a, b), (b, a))
        )
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            self.assertCountEqual(a, b, msg)
            for key in a:
                yield from self._pairs(a[key], b[key], msg)
        elif structure.is_nested(a) and structure.is_nested(b) and not all(map(np.isscalar, a)):
            self.assertEqual(len(a), len(b), msg)
            for x, y in zip(a, b, strict=True):
                yield from self._pairs(x, y, msg)
        else:
            a, b = self._array(a), self._array(b)
            self.assertEqual(a.shape, b.shape, msg)
            yield a, b

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None
    ) -> None:
        for x, y in self._pairs(a, b, msg):
            np.testing.assert_allclose(x, y, rtol, atol, err_msg=msg or "")

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        by_type = {
            **dict.fromkeys(["float32", "complex64"], (float_rtol, float_atol)),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        a, b = self._array(a), self._array(b)
        loosest = np.max([(rtol, atol), *(by_type.get(x.dtype.name, (0, 0)) for x in (a, b))], 0)
        self.assertAllClose(a.astype(complex), b.astype(complex), loosest[0], loosest[1], msg)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        with self.assertRaises(AssertionError, msg="The two values are close at all elements"):
            self.assertAllClose(a, b, **kwargs)

    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        for x, y in self._pairs(a, b, msg):
            np.testing.assert_array_equal(x, y, msg or "")

    assertAllGreater = _comparing_all(np.greater)
    assertAllGreaterEqual = _comparing_all(np.greater_equal)
    assertAllLess = _comparing_all(np.less)
    assertAllLessEqual = _comparing_all(np.less_equal)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        target = self._array(target)
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(
            target, lower_bound
        )
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(target, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        self.assertEqual(np.setdiff1d(self._array(target), list(expected_set)).tolist(), [])

    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, f"{f1} != {f2} +/- {err} {msg or ''}")

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        self.assertLess(float(np.linalg.norm(ndarray1 - ndarray2)), err, msg)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: Any = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: Any = None) -> None:
        self.assertEqual(merge_devices("", device1 or ""), merge_devices("", device2 or ""), msg)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Any, message: Any, msg: Any = None
    ) -> None:
        from google.protobuf import text_format

        expected = expected_message_maybe_ascii
        if isinstance(expected, str):
            expected = text_format.Parse(expected, type(message)())
        self.assertEqual(expected, message, msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: Any, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        expected = expected_err_re_or_predicate
        with self.assertRaises(exception_type) as raised:
            yield
        error = raised.exception
        self.assertTrue(
            expected(error) if callable(expected) else re.search(expected, str(error)),
            f"unexpected {error!r}",
        )

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)
