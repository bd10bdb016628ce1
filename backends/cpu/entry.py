"""The call from Python: a generated CPython function that checks a feed_dict and runs `run`.

`entry(frame, feed_dict)` gives the list of outputs, or NotImplemented if the feeds are not
exactly what the program takes or the frame is in use. A tuple of the arrays, in the program's
order, does for the dict.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.cpython import FLOAT_VALUE, SHAPE, call_python, has_type, is_null
from graphc.backends.cpu.main import call_run
from graphc.backends.cpu.program import Program
from graphc.ir import Size, Symbol, sizes
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var

# A shorter run, some tens of microseconds, keeps the GIL: getting it back can take far longer.
_LONG_WORK = 100_000


def entry(
    program: Program, feeds: Sequence[ir.TensorType], outputs: Sequence[ir.TensorType]
) -> Procedure:
    """`feeds` and `outputs` are the types that Python sees. Adds their words to the frame."""
    return _Entry(program, feeds, outputs).b.procedure


class _Entry:
    def __init__(
        self, program: Program, feeds: Sequence[ir.TensorType], outputs: Sequence[ir.TensorType]
    ) -> None:
        self.frame = frame = program.frame
        self.symbols = program.symbols
        frame.keys, frame.feed_dtypes = frame.take_each(len(feeds)), frame.take_each(len(feeds))
        frame.output_dtypes = frame.take_each(len(outputs))
        parameters = {"self": POINTER, "feeds": POINTER}
        self.b = b = Builder("entry", parameters, POINTER, exported=True, straight=True)
        self.feeds = b.parameters[1]
        self.base = self._data_of(b.parameters[0])
        self.shape = b.local(max((len(x.shape) for x in outputs), default=0) + 1)
        self._take_feeds(feeds)
        # From here on other Python code may run, and must find the frame taken and the feeds alive.
        b.store(self.base, layout.BUSY, b.index(1))
        self.held = b.call("graphc_hold_feeds", POINTER, self.feeds)
        self.results = b.call("PyList_New", POINTER, len(outputs))
        self._fail_if(is_null(self.results) | is_null(self.held))
        is_late = [buffer.kind == "growing" for buffer in program.memory.outputs]
        arrays = {at: self._new_output(at, x) for at, x in enumerate(outputs) if not is_late[at]}
        for at, array in arrays.items():
            b.store(self.base, frame.outputs[at], self._data_of(array))
        self._run(keeps_gil=program.work is not None and program.work < _LONG_WORK)
        if program.work is not None and program.work >= _LONG_WORK:
            b.procedure.is_cold = program.procedures[-1].is_cold = True
        for at, x in enumerate(outputs):
            if is_late[at]:
                self._copy_late_output(at, x)
            elif not x.shape:
                self._unwrap_scalar(at, arrays[at])
        self._leave(self.results)

    def _data_of(self, array: Var) -> Var:
        return self.b.load(array, POINTER, layout.ARRAY_DATA)

    def _word(self, word: int, dtype: ir.DType = POINTER) -> Var:
        return self.b.load(self.base, dtype, word)

    def _decline_if(self, condition: Var) -> None:
        b = self.b
        with b.when(condition):
            b.call("Py_IncRef", None, declined := b.global_address("_Py_NotImplementedStruct"))
            b.leave(declined)

    def _leave(self, result: Var | int) -> None:
        self.b.store(self.base, layout.BUSY, self.b.index(0))
        self.b.call("Py_DecRef", None, self.held)
        self.b.leave(result)

    def _fail_if(self, condition: Var) -> None:
        with self.b.when(condition):
            self.b.call("Py_DecRef", None, self.results)
            self._leave(0)

    def _take_feeds(self, types: Sequence[ir.TensorType]) -> None:
        b = self.b
        self._decline_if(
            self._word(layout.BUSY, ir.I64).differs(0)
            | ~(has_type(self.feeds, "PyDict_Type") | has_type(self.feeds, "PyTuple_Type"))
        )
        self._decline_if(b.call("PyObject_Size", ir.I64, self.feeds).differs(len(types)))
        for at, type in enumerate(types):
            self._take_feed(at, type)

    def _take_feed(self, at: int, type: ir.TensorType) -> None:
        b, frame = self.b, self.frame
        item = b.call("graphc_find_feed", POINTER, self.feeds, self._word(frame.keys[at]), at)
        dtype = self._word(frame.feed_dtypes[at])
        array = b.call("graphc_take_feed", POINTER, item, dtype, len(type.shape))
        if not type.shape and type.dtype in (ir.F32, ir.F64, ir.BOOL):
            with b.when(is_null(array)):
                self._take_python_scalar(at, item, type.dtype)
            with b.otherwise():
                b.store(self.base, frame.arguments[at], self._data_of(array))
            return
        self._decline_if(is_null(array))
        b.store(self.base, frame.arguments[at], self._data_of(array))
        for axis, size in enumerate(type.shape):
            self._match(size, b.load(b.load(array, POINTER, SHAPE), ir.I64, axis))

    def _take_python_scalar(self, at: int, item: Var, dtype: ir.DType) -> None:
        """A keep probability, a learning rate or a training flag."""
        b = self.b
        self._decline_if(is_null(item))
        if dtype == ir.BOOL:
            self._decline_if(~has_type(item, "PyBool_Type"))
            value = item.equals(b.global_address("_Py_TrueStruct")).convert(ir.U8)
        else:
            self._decline_if(~has_type(item, "PyFloat_Type"))
            value = b.load(item, ir.F64, FLOAT_VALUE).convert(dtype)
        b.store(room := b.local(), 0, value)
        b.store(self.base, self.frame.arguments[at], room)

    def _match(self, size: Size, actual: Var) -> None:
        if isinstance(size, Symbol) and size not in self.b.symbols:
            self.b.symbols[size] = actual
            self.b.store(self.base, self.symbols[size], actual)
        else:
            self._decline_if(actual.differs(self.b.index(size)))

    def _new_output(self, at: int, type: ir.TensorType) -> Var:
        b = self.b
        for axis, size in enumerate(type.shape):
            # A size can be negative only if a check is about to fail, which says why.
            b.store(self.shape, axis, b.index(sizes.maximum(size, 0)))
        dtype, rank = self._word(self.frame.output_dtypes[at]), len(type.shape)
        array = b.call("graphc_new_array", POINTER, dtype, rank, self.shape, type.dtype.itemsize)
        self._fail_if(is_null(array))
        b.call("PyList_SetItem", ir.I32, self.results, at, array)
        return array

    def _copy_late_output(self, at: int, type: ir.TensorType) -> None:
        """Data decided its size, so `run` has left it in a growing buffer."""
        b = self.b
        for symbol in sizes.in_order(sizes.symbols_in(type.shape)):
            b.symbols[symbol] = self._word(self.symbols[symbol], ir.I64)
        data = self._data_of(self._new_output(at, type))
        b.copy(data, self._word(self.frame.outputs[at]), b.index(type.size * type.dtype.itemsize))

    def _unwrap_scalar(self, at: int, array: Var) -> None:
        self.b.call("Py_IncRef", None, array)
        scalar = self.b.call("PyArray_Return", POINTER, array)
        self.b.call("PyList_SetItem", ir.I32, self.results, at, scalar)

    def _run(self, keeps_gil: bool) -> None:
        b = self.b
        thread = None if keeps_gil else b.call("PyEval_SaveThread", POINTER)
        status = call_run(b, self.base)
        if thread is not None:
            b.call("PyEval_RestoreThread", None, thread)
        with b.when(status > layout.RAISED):
            call_python(b, self._word(layout.FAIL), status)
        self._fail_if(status.differs(layout.SUCCESS))
