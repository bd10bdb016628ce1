"""The procedures through which programs use CPython and NumPy. All in a process share them.

They read those libraries' structs directly, at offsets that are part of their ABIs.
"""

from __future__ import annotations

from graphc import ir
from graphc.backends.cpu import frame as layout
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var
from graphc.passes.plan_memory import LINE

# Words of a PyObject, a float, and a PyArrayObject.
_TYPE, FLOAT_VALUE = 1, 2
_RANK, SHAPE, _DTYPE, _FLAGS = 3, 4, 7, 8
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
# Larger results come from a pool of used buffers: page faults cost more than the arithmetic.
_POOLED_BYTES = 1 << 16


def is_null(pointer: Var) -> Var:
    return pointer.equals(0)


def _shared(name: str, parameters: dict[str, ir.DType], returns: ir.DType) -> Builder:
    return Builder(f"graphc_{name}", parameters, returns, exported=True, straight=True)


def has_type(item: Var, name: str) -> Var:
    return item.builder.load(item, POINTER, _TYPE).equals(item.builder.global_address(name))


def _find_feed() -> Procedure:
    """A dict's item for `key` or a tuple's at `position`, or null."""
    b = _shared("find_feed", {"feeds": POINTER, "key": POINTER, "position": ir.I64}, POINTER)
    feeds, key, position = b.parameters
    with b.when(has_type(feeds, "PyTuple_Type")):
        b.leave(b.call("PyTuple_GetItem", POINTER, feeds, position))
    b.leave(b.call("PyDict_GetItem", POINTER, feeds, key))
    return b.procedure


def _hold_feeds() -> Procedure:
    """A new reference to something that keeps the arrays alive, even if a dict is changed."""
    b = _shared("hold_feeds", {"feeds": POINTER}, POINTER)
    (feeds,) = b.parameters
    with b.when(has_type(feeds, "PyTuple_Type")):
        b.call("Py_IncRef", None, feeds)
        b.leave(feeds)
    b.leave(b.call("PyDict_Values", POINTER, feeds))
    return b.procedure


def _take_feed() -> Procedure:
    """The feed's array, or null unless it is there and can be used as it is."""
    b = _shared("take_feed", {"array": POINTER, "dtype": POINTER, "rank": ir.I64}, POINTER)
    array, dtype, rank = b.parameters
    b.leave_if(is_null(array), 0)
    b.leave_if(~has_type(array, "PyArray_Type"), 0)
    usable = _CONTIGUOUS | _ALIGNED
    is_unfit = (
        b.load(array, POINTER, _DTYPE).differs(dtype)
        | b.load(array, ir.I32, 2 * _RANK).convert(ir.I64).differs(rank)
        | (b.load(array, ir.I32, 2 * _FLAGS) & usable).differs(usable)
    )
    b.leave_if(is_unfit, 0)
    b.leave(array)
    return b.procedure


def call_python(b: Builder, function: Var, number: Var) -> Var:
    argument = b.call("PyLong_FromLongLong", POINTER, number)
    result = b.call("PyObject_CallOneArg", POINTER, function, argument)
    b.call("Py_DecRef", None, argument)
    return result


def _new_array() -> Procedure:
    parameters = {"dtype": POINTER, "rank": ir.I64, "shape": POINTER, "itemsize": ir.I64}
    b = _shared("new_array", parameters, POINTER)
    dtype, rank, shape, itemsize = b.parameters
    null = b.constant(0, POINTER)
    size = [itemsize.convert(ir.F64)]
    for axis in b.loop(0, b.symbol(rank), size):
        size[0] *= b.load(shape, ir.I64, axis).convert(ir.F64)

    def create(data: Var, flags: int) -> Var:
        b.call("Py_IncRef", None, dtype)
        kind = b.global_address("PyArray_Type"), dtype, rank.convert(ir.I32)
        memory = shape, null, data, b.constant(flags, ir.I32), null
        return b.call("PyArray_NewFromDescr", POINTER, *kind, *memory)

    with b.when((size[0] < _POOLED_BYTES) | (size[0] > layout.TOO_MANY_BYTES)):
        b.leave(create(null, 0))
    result_buffer = b.global_address("graphc_result_buffer")
    owner = call_python(b, result_buffer, size[0].convert(ir.I64) + LINE)
    b.leave_if(is_null(owner), 0)
    aligned = (b.load(owner, ir.I64, layout.ARRAY_DATA) + (LINE - 1)) & -LINE
    array = create(aligned.bitcast(POINTER), _CONTIGUOUS | _ALIGNED | _WRITEABLE)
    with b.when(is_null(array)):
        b.call("Py_DecRef", None, owner)
    with b.otherwise():
        b.call("PyArray_SetBaseObject", ir.I32, array, owner)
    b.leave(array)
    return b.procedure


def _call_host() -> Procedure:
    """Nonzero if Python raised. Python runs with the caller's handling of denormals."""
    b = _shared("call_host", {"frame": POINTER, "number": ir.I64}, ir.I64)
    frame, number = b.parameters
    room, failed = b.local(), b.local()
    mode = b.load(frame, ir.I64, layout.FLOAT_MODE)
    b.effect("set_float_mode", room, mode, attribute=False)
    gil = b.call("PyGILState_Ensure", ir.I32)
    with b.when(number.equals(layout.POLL)):
        b.store(failed, 0, b.call("PyErr_CheckSignals", ir.I32).convert(ir.I64))
    with b.otherwise():
        result = call_python(b, b.load(frame, POINTER, layout.HOST), number)
        b.store(failed, 0, is_null(result).convert(ir.I64))
        b.call("Py_DecRef", None, result)
    b.call("PyGILState_Release", None, gil)
    b.effect("set_float_mode", room, mode, attribute=True)
    b.leave(b.load(failed, ir.I64))
    return b.procedure


def _reserve() -> Procedure:
    """Make a growing buffer hold `size` bytes, keeping its contents. Nonzero if it cannot."""
    b = _shared("reserve", {"slot": POINTER, "size": ir.F64}, ir.I64)
    slot, size = b.parameters
    old, capacity = b.load(slot, POINTER), b.load(slot, ir.I64, 1)
    b.leave_if((size <= capacity.convert(ir.F64)) & ~is_null(old), 0)
    b.leave_if(size > layout.TOO_MANY_BYTES, 1)
    # Growing by half at least makes appending linear.
    wanted = (b.maximum(size.convert(ir.I64), capacity + (capacity >> 1)) + LINE) & -LINE
    new = b.call("aligned_alloc", POINTER, LINE, wanted)
    b.leave_if(is_null(new), 1)
    b.copy(new, old, capacity)
    b.call("free", None, old)
    b.store(slot, 0, new)
    b.store(slot, 1, wanted)
    b.leave(0)
    return b.procedure


def procedures() -> list[Procedure]:
    """What every program's entry and `run` call."""
    return [_find_feed(), _hold_feeds(), _take_feed(), _new_array(), _call_host(), _reserve()]
