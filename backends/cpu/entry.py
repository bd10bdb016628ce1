"""The call from Python: a generated CPython function that checks a feed_dict and runs `run`.

`entry(frame, feed_dict)` gives the list of outputs, or NotImplemented if the feeds are not
exactly what the program takes or the frame is in use. A tuple of the arrays, in the program's
order, does for the dict. It reads CPython's and NumPy's structs directly, at offsets that are part
of their ABIs.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.backends.cpu.main import call_run
from graphc.backends.cpu.program import Program
from graphc.ir import Size, Symbol
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var
from graphc.passes.plan_memory import LINE

# Words of a PyObject, a float, and a PyArrayObject.
_TYPE, _FLOAT_VALUE = 1, 2
_RANK, _SHAPE, _DTYPE, _FLAGS = 3, 4, 7, 8
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
# Larger results come from a pool of used buffers: page faults cost more than the arithmetic.
_POOLED_BYTES = 1 << 16
_MAX_BYTES = 2.0**46
# A shorter run, some tens of microseconds, keeps the GIL: getting it back can take far longer.
_LONG_WORK = 100_000


def _is_null(pointer: Var) -> Var:
    return pointer.equals(0)


def _return_null_if(condition: Var) -> None:
    with condition.builder.when(condition):
        condition.builder.leave(0)


def _has_type(item: Var, name: str) -> Var:
    return item.builder.load(item, POINTER, _TYPE).equals(item.builder.global_address(name))


def _find_feed() -> Procedure:
    """A dict's item for `key` or a tuple's at `position`, or null."""
    parameters = {"feeds": POINTER, "key": POINTER, "position": ir.I64}
    b = Builder("graphc_find_feed", parameters, POINTER, exported=True, straight=True)
    feeds, key, position = b.parameters
    with b.when(_has_type(feeds, "PyTuple_Type")):
        b.leave(b.call("PyTuple_GetItem", POINTER, feeds, position))
    b.leave(b.call("PyDict_GetItem", POINTER, feeds, key))
    return b.procedure


def _hold_feeds() -> Procedure:
    """A new reference to something that keeps the arrays alive, even if a dict is changed."""
    b = Builder("graphc_hold_feeds", {"feeds": POINTER}, POINTER, exported=True, straight=True)
    (feeds,) = b.parameters
    with b.when(_has_type(feeds, "PyTuple_Type")):
        b.call("Py_IncRef", None, feeds)
        b.leave(feeds)
    b.leave(b.call("PyDict_Values", POINTER, feeds))
    return b.procedure


def _take_feed() -> Procedure:
    """The feed's array, or null unless it is there and can be used as it is."""
    parameters = {"array": POINTER, "dtype": POINTER, "rank": ir.I64}
    b = Builder("graphc_take_feed", parameters, POINTER, exported=True, straight=True)
    array, dtype, rank = b.parameters
    _return_null_if(_is_null(array))
    _return_null_if(~_has_type(array, "PyArray_Type"))
    usable = _CONTIGUOUS | _ALIGNED
    _return_null_if(
        b.load(array, POINTER, _DTYPE).differs(dtype)
        | b.load(array, ir.I32, 2 * _RANK).convert(ir.I64).differs(rank)
        | (b.load(array, ir.I32, 2 * _FLAGS) & usable).differs(usable)
    )
    b.leave(array)
    return b.procedure


def _call_python(b: Builder, function: Var, number: Var) -> Var:
    argument = b.call("PyLong_FromLongLong", POINTER, number)
    result = b.call("PyObject_CallOneArg", POINTER, function, argument)
    b.call("Py_DecRef", None, argument)
    return result


def _new_array() -> Procedure:
    parameters = {"dtype": POINTER, "rank": ir.I64, "shape": POINTER, "itemsize": ir.I64}
    b = Builder("graphc_new_array", parameters, POINTER, exported=True, straight=True)
    dtype, rank, shape, itemsize = b.parameters
    null = b.constant(0, POINTER)
    size = [itemsize.convert(ir.F64)]
    for axis in b.loop(0, b.symbol(rank), size):
        size[0] *= b.load(shape, ir.I64, axis).convert(ir.F64)

    def create(data: Var, flags: int) -> Var:
        b.call("Py_IncRef", None, dtype)
        type = b.global_address("PyArray_Type")
        return b.call(
            "PyArray_NewFromDescr",
            POINTER,
            type,
            dtype,
            rank.convert(ir.I32),
            shape,
            null,
            data,
            b.constant(flags, ir.I32),
            null,
        )

    with b.when((size[0] < _POOLED_BYTES) | (size[0] > _MAX_BYTES)):
        b.leave(create(null, 0))
    owner = _call_python(
        b, b.global_address("graphc_result_buffer"), size[0].convert(ir.I64) + LINE
    )
    _return_null_if(_is_null(owner))
    aligned = (b.load(owner, ir.I64, layout.ARRAY_DATA) + (LINE - 1)) & -LINE
    array = create(aligned.bitcast(POINTER), _CONTIGUOUS | _ALIGNED | _WRITEABLE)
    with b.when(_is_null(array)):
        b.call("Py_DecRef", None, owner)
    with b.otherwise():
        b.call("PyArray_SetBaseObject", ir.I32, array, owner)
    b.leave(array)
    return b.procedure


def _call_host() -> Procedure:
    """Nonzero if Python raised. Python runs with the caller's handling of denormals."""
    b = Builder(
        "graphc_call_host",
        {"frame": POINTER, "number": ir.I64},
        ir.I64,
        exported=True,
        straight=True,
    )
    frame, number = b.parameters
    room, failed = b.local(), b.local()
    mode = b.load(frame, ir.I64, layout.FLOAT_MODE)
    b.emit("set_float_mode", None, 1, room, mode, attribute=False)
    gil = b.call("PyGILState_Ensure", ir.I32)
    with b.when(number.equals(layout.POLL)):
        b.store(failed, 0, b.call("PyErr_CheckSignals", ir.I32).convert(ir.I64))
    with b.otherwise():
        result = _call_python(b, b.load(frame, POINTER, layout.HOST), number)
        b.store(failed, 0, _is_null(result).convert(ir.I64))
        b.call("Py_DecRef", None, result)
    b.call("PyGILState_Release", None, gil)
    b.emit("set_float_mode", None, 1, room, mode, attribute=True)
    b.leave(b.load(failed, ir.I64))
    return b.procedure


def _reserve() -> Procedure:
    """Make a growing buffer hold `size` bytes, keeping its contents. Nonzero if it cannot."""
    b = Builder(
        "graphc_reserve", {"slot": POINTER, "size": ir.F64}, ir.I64, exported=True, straight=True
    )
    slot, size = b.parameters
    old, capacity = b.load(slot, POINTER), b.load(slot, ir.I64, 1)
    with b.when((size <= capacity.convert(ir.F64)) & ~_is_null(old)):
        b.leave(0)
    with b.when(size > _MAX_BYTES):
        b.leave(1)
    # Growing by half at least makes appending linear.
    wanted = (b.maximum(size.convert(ir.I64), capacity + (capacity >> 1)) + LINE) & -LINE
    new = b.call("aligned_alloc", POINTER, LINE, wanted)
    with b.when(_is_null(new)):
        b.leave(1)
    b.emit("copy", None, 1, new, old, capacity)
    b.call("free", None, old)
    b.store(slot, 0, new)
    b.store(slot, 1, wanted)
    b.leave(0)
    return b.procedure


def support_procedures() -> list[Procedure]:
    """What every program's entry and `run` call."""
    return [_find_feed(), _hold_feeds(), _take_feed(), _new_array(), _call_host(), _reserve()]


class Entry:
    """`feeds` and `outputs` are the types that Python sees."""

    def __init__(
        self, program: Program, feeds: Sequence[ir.TensorType], outputs: Sequence[ir.TensorType]
    ) -> None:
        self.frame = frame = program.frame
        self.symbols = program.symbols
        frame.keys, frame.feed_dtypes = frame.take_each(len(feeds)), frame.take_each(len(feeds))
        frame.output_dtypes = frame.take_each(len(outputs))
        self.b = b = Builder(
            "entry", {"self": POINTER, "feeds": POINTER}, POINTER, exported=True, straight=True
        )
        self.feeds = b.parameters[1]
        self.base = b.load(b.parameters[0], POINTER, layout.ARRAY_DATA)
        self.shape = b.local(max((len(x.shape) for x in outputs), default=0) + 1)
        self._take_feeds(feeds)
        # From here on other Python code may run, and must find the frame taken and the feeds alive.
        b.store(self.base, layout.BUSY, b.index(1))
        self.held = b.call("graphc_hold_feeds", POINTER, self.feeds)
        self.results = b.call("PyList_New", POINTER, len(outputs))
        self._fail_if(_is_null(self.results) | _is_null(self.held))
        is_late = [buffer.kind == "growing" for buffer in program.memory.outputs]
        arrays = {at: self._new_output(at, x) for at, x in enumerate(outputs) if not is_late[at]}
        for at, array in arrays.items():
            b.store(self.base, frame.outputs[at], b.load(array, POINTER, layout.ARRAY_DATA))
        self._run(keeps_gil=program.work is not None and program.work < _LONG_WORK)
        if program.work is not None and program.work >= _LONG_WORK:
            b.procedure.is_cold = program.procedures[-1].is_cold = True
        for at, x in enumerate(outputs):
            if is_late[at]:
                b.symbols.update(
                    {
                        s: self._word(self.symbols[s], ir.I64)
                        for s in ir.sizes.in_order(ir.sizes.symbols_in(x.shape))
                    }
                )
                data = b.load(self._new_output(at, x), POINTER, layout.ARRAY_DATA)
                b.emit(
                    "copy",
                    None,
                    1,
                    data,
                    self._word(frame.outputs[at]),
                    b.index(x.size * x.dtype.itemsize),
                )
            elif not x.shape:
                b.call("Py_IncRef", None, arrays[at])
                b.call(
                    "PyList_SetItem",
                    ir.I32,
                    self.results,
                    at,
                    b.call("PyArray_Return", POINTER, arrays[at]),
                )
        self._leave(self.results)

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
            | ~(_has_type(self.feeds, "PyDict_Type") | _has_type(self.feeds, "PyTuple_Type"))
        )
        self._decline_if(b.call("PyObject_Size", ir.I64, self.feeds).differs(len(types)))
        for at, type in enumerate(types):
            key = self._word(self.frame.keys[at])
            item = b.call("graphc_find_feed", POINTER, self.feeds, key, at)
            array = b.call(
                "graphc_take_feed",
                POINTER,
                item,
                self._word(self.frame.feed_dtypes[at]),
                len(type.shape),
            )
            if not type.shape and type.dtype in (ir.F32, ir.F64, ir.BOOL):
                with b.when(_is_null(array)):
                    self._take_python_scalar(at, item, type.dtype)
                with b.otherwise():
                    b.store(
                        self.base,
                        self.frame.arguments[at],
                        b.load(array, POINTER, layout.ARRAY_DATA),
                    )
                continue
            self._decline_if(_is_null(array))
            b.store(self.base, self.frame.arguments[at], b.load(array, POINTER, layout.ARRAY_DATA))
            for axis, size in enumerate(type.shape):
                self._match(size, b.load(b.load(array, POINTER, _SHAPE), ir.I64, axis))

    def _take_python_scalar(self, at: int, item: Var, dtype: ir.DType) -> None:
        """A keep probability, a learning rate or a training flag."""
        b = self.b
        self._decline_if(_is_null(item))
        if dtype == ir.BOOL:
            self._decline_if(~_has_type(item, "PyBool_Type"))
            value = item.equals(b.global_address("_Py_TrueStruct")).convert(ir.U8)
        else:
            self._decline_if(~_has_type(item, "PyFloat_Type"))
            value = b.load(item, ir.F64, _FLOAT_VALUE).convert(dtype)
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
            b.store(self.shape, axis, b.index(ir.sizes.maximum(size, 0)))
        array = b.call(
            "graphc_new_array",
            POINTER,
            self._word(self.frame.output_dtypes[at]),
            len(type.shape),
            self.shape,
            type.dtype.itemsize,
        )
        self._fail_if(_is_null(array))
        b.call("PyList_SetItem", ir.I32, self.results, at, array)
        return array

    def _run(self, keeps_gil: bool) -> None:
        b = self.b
        thread = None if keeps_gil else b.call("PyEval_SaveThread", POINTER)
        status = call_run(b, self.base)
        if thread is not None:
            b.call("PyEval_RestoreThread", None, thread)
        with b.when(status > layout.RAISED):
            _call_python(b, self._word(layout.FAIL), status)
        self._fail_if(status.differs(layout.SUCCESS))
